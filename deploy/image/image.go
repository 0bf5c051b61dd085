// Package image builds the container image without a Docker daemon.
package image

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// User is the uid and gid of the image's one user.
const User = 65532

const (
	binDir       = "usr/local/bin"
	certificates = "etc/ssl/certs/ca-certificates.crt"
)

var machines = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_RISCV: "riscv64", elf.EM_S390: "s390x"}

// Recipe says what goes into the image. The Dockerfile makes the same.
type Recipe struct {
	// Bin holds the four programs, built for Linux.
	Bin string
	// Base is an image in a registry, or the path of its tarball. It brings the shell and the CA certificates.
	Base string
	// Busybox and Certificates make the base if there is none: a static busybox, and a PEM bundle.
	Busybox, Certificates string
}

// Build returns the image. The same files give the same digest.
func (r Recipe) Build(ctx context.Context) (v1.Image, error) {
	var own Layer
	var arch string
	for _, program := range []string{"reins", "reins-gateway", "reins-node", "reins-approver"} {
		content, err := os.ReadFile(filepath.Join(r.Bin, program))
		if err != nil {
			return nil, err
		} else if arch, err = staticArch(content); err != nil {
			return nil, fmt.Errorf("%s %w", filepath.Join(r.Bin, program), err)
		}
		own.File(path.Join(binDir, program), 0o755, content)
	}
	// A new Docker volume takes the owner of the folder that it covers.
	for _, dir := range []string{"var/lib/reins", "home/reins", "workspace", "identities", "identities/gateway", "identities/approver", "identities/host"} {
		own.Dir(dir, 0o755, User)
	}
	base, err := r.base(ctx, arch)
	if err != nil {
		return nil, err
	}
	return own.On(base, arch, func(config *v1.Config) {
		config.User, config.WorkingDir, config.Entrypoint, config.Cmd = fmt.Sprint(User, ":", User), "/home/reins", nil, []string{"reins", "--help"}
		if !slices.ContainsFunc(config.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") }) {
			config.Env = append(config.Env, "PATH=/usr/local/bin:/usr/bin:/bin")
		}
		config.Env = append(config.Env, "HOME=/home/reins", "REINS_HOME=/var/lib/reins/state", "REINS_SUPERVISED=1")
	})
}

// staticArch returns the architecture of a program that needs no libraries.
func staticArch(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	switch {
	case err != nil:
		return "", errors.New("is not a Linux program")
	case slices.ContainsFunc(file.Progs, func(part *elf.Prog) bool { return part.Type == elf.PT_INTERP }):
		return "", errors.New("is not statically linked")
	case machines[file.Machine] == "":
		return "", fmt.Errorf("is for %s, which is not supported", file.Machine)
	}
	return machines[file.Machine], nil
}

func (r Recipe) base(ctx context.Context, arch string) (v1.Image, error) {
	if r.Base == "" {
		return r.Minimal(ctx, arch)
	} else if strings.HasSuffix(r.Base, ".tar") {
		return tarball.ImageFromPath(r.Base, nil)
	}
	ref, err := name.ParseReference(r.Base)
	if err != nil {
		return nil, err
	}
	return remote.Image(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
}

// Minimal returns the base that is made from this machine's files.
func (r Recipe) Minimal(ctx context.Context, arch string) (v1.Image, error) {
	const remedy = "install busybox-static, or name a base image with BASE"
	program, err := exec.LookPath(r.Busybox)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, remedy)
	}
	busybox, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	} else if own, err := staticArch(busybox); err != nil {
		return nil, fmt.Errorf("%s %w: %s", program, err, remedy)
	} else if own != arch {
		return nil, fmt.Errorf("%s is for %s, and the programs are for %s: name a base image with BASE", program, own, arch)
	}
	applets, err := exec.CommandContext(ctx, program, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --list: %w", program, err)
	}
	roots, err := os.ReadFile(r.Certificates)
	if err != nil {
		return nil, fmt.Errorf("%w: install ca-certificates, or name a bundle with -certificates", err)
	}
	var base Layer
	base.File("bin/busybox", 0o755, busybox)
	for applet := range strings.FieldsSeq(string(applets)) {
		// Hard links, since a rule for a symbolic link's target would cover every applet.
		if applet != "busybox" {
			base.add(&tar.Header{Typeflag: tar.TypeLink, Name: "bin/" + applet, Linkname: "bin/busybox", Mode: 0o755}, nil)
		}
	}
	base.add(&tar.Header{Typeflag: tar.TypeLink, Name: "usr/bin/env", Linkname: "bin/busybox", Mode: 0o755}, nil)
	base.File(certificates, 0o644, roots)
	base.File("etc/passwd", 0o644, fmt.Appendf(nil, "root:x:0:0::/root:/bin/sh\nreins:x:%d:%[1]d::/home/reins:/bin/sh\n", User))
	base.File("etc/group", 0o644, fmt.Appendf(nil, "root:x:0:\nreins:x:%d:\n", User))
	base.Dir("tmp", 0o1777, 0)
	return base.On(empty.Image, arch, func(*v1.Config) {})
}

// Layer collects files, and makes the folders above them.
type Layer struct {
	buffer bytes.Buffer
	writer *tar.Writer
	seen   map[string]bool
	err    error
}

// File adds a file of root's.
func (l *Layer) File(name string, mode int64, content []byte) {
	l.add(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}, content)
}

// Dir adds a folder.
func (l *Layer) Dir(name string, mode int64, owner int) {
	l.add(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, Uid: owner, Gid: owner}, nil)
}

func (l *Layer) add(header *tar.Header, content []byte) {
	if l.writer == nil {
		l.writer, l.seen = tar.NewWriter(&l.buffer), map[string]bool{".": true}
	}
	if l.seen[header.Name] {
		return
	}
	l.seen[header.Name] = true
	l.Dir(path.Dir(header.Name), 0o755, 0)
	headerErr := l.writer.WriteHeader(header)
	_, err := l.writer.Write(content)
	l.err = errors.Join(l.err, headerErr, err)
}

// On returns an image with the layer on top.
func (l *Layer) On(base v1.Image, arch string, configure func(*v1.Config)) (v1.Image, error) {
	if err := errors.Join(l.err, l.writer.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(l.buffer.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return nil, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return nil, err
	} else if file.Architecture != "" && file.Architecture != arch {
		return nil, fmt.Errorf("the base image is for %s, and the programs are for %s", file.Architecture, arch)
	}
	file = file.DeepCopy()
	file.OS, file.Architecture = "linux", arch
	configure(&file.Config)
	return mutate.ConfigFile(image, file)
}

// Save writes a tarball for `docker load`, `ctr images import` or `kind load image-archive`.
func Save(image v1.Image, tag, path string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, ref, image)
}

// Push uses the credentials of `docker login`.
func Push(ctx context.Context, image v1.Image, tag string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	return remote.Write(ref, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
