package image

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recipe has busybox stand in for the programs, which only need to be static.
func recipe(t *testing.T) Recipe {
	busybox, _ := exec.LookPath("busybox")
	content, _ := os.ReadFile(busybox)
	if _, err := staticArch(content); err != nil {
		t.Skip("needs a static busybox")
	}
	r := Recipe{Bin: t.TempDir(), Busybox: busybox, Certificates: busybox}
	for _, program := range []string{"reins", "reins-gateway", "reins-node", "reins-approver"} {
		if err := os.Symlink(busybox, filepath.Join(r.Bin, program)); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func check(t *testing.T, image v1.Image) {
	t.Helper()
	files, flat := map[string]*tar.Header{}, mutate.Extract(image)
	defer flat.Close()
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		files[header.Name] = header
	}
	for _, name := range []string{"bin/sh", "usr/bin/env", "usr/local/bin/reins-node", certificates, "var/lib/reins"} {
		if files[name] == nil {
			t.Fatalf("%s is missing", name)
		}
	}
	if file := must(image.ConfigFile()); file.Config.User != "65532:65532" || file.Architecture != runtime.GOARCH || files["var/lib/reins"].Uid != User {
		t.Errorf("user %q on %s, and the state is %d's", file.Config.User, file.Architecture, files["var/lib/reins"].Uid)
	}
}

func TestTheSameFilesGiveTheSameImage(t *testing.T) {
	first, second := must(recipe(t).Build(t.Context())), must(recipe(t).Build(t.Context()))
	check(t, first)
	if must(first.Digest()) != must(second.Digest()) {
		t.Error("the digests differ")
	}
}

func TestABaseComesFromARegistryOrATarball(t *testing.T) {
	r, server := recipe(t), httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	base, tag, file := must(r.Minimal(t.Context(), runtime.GOARCH)), server.Listener.Addr().String()+"/base:1", filepath.Join(t.TempDir(), "base.tar")
	if pushErr, saveErr := Push(t.Context(), base, tag), Save(base, tag, file); pushErr != nil || saveErr != nil {
		t.Fatal(pushErr, saveErr)
	}
	for _, source := range []string{tag, file} {
		check(t, must(Recipe{Bin: r.Bin, Base: source}.Build(t.Context())))
	}
}

func TestWhatCouldNotRunIsRefused(t *testing.T) {
	r := recipe(t)
	r.Busybox = filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(r.Busybox, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Build(t.Context()); err == nil || !strings.Contains(err.Error(), "is not a Linux program: install busybox-static") {
		t.Errorf("got %v", err)
	}
}
