//go:build k8s

// Package k8s tests the Helm chart on the real cluster of $KUBECONFIG. CONTRIBUTING.md has its variables.
package k8s

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/reins/reins/deploy/image"
)

// postgresUser is also that of PostgreSQL's official image.
const postgresUser = 999

var recipe = image.Recipe{Base: os.Getenv("K8S_BASE"), Busybox: "busybox", Certificates: "/etc/ssl/certs/ca-certificates.crt"}

// reinsImage builds this tree's image and loads it into the cluster.
var reinsImage = sync.OnceValues(func() (string, error) {
	bin, err := os.MkdirTemp("", "reins-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "./services/cmd/...", "./gateway/cmd/...", "./nodehost/cmd/...", "./approver/cmd/...")
	build.Dir, build.Env = "../..", append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	own := recipe
	own.Bin = bin
	built, err := own.Build(context.Background())
	if err != nil {
		return "", err
	}
	return load("reins", built)
})

// postgresImage makes an image of this machine's PostgreSQL, unless one is named.
var postgresImage = sync.OnceValues(func() (string, error) {
	if named := os.Getenv("K8S_POSTGRES_IMAGE"); named != "" {
		return named, nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		return "", errors.New("install Debian's postgresql, or set K8S_POSTGRES_IMAGE")
	}
	bin := filepath.Dir(found[len(found)-1])
	programs := []string{bin + "/initdb", bin + "/postgres", bin + "/../lib/plpgsql.so", bin + "/../lib/dict_snowball.so"}
	libraries, err := exec.Command("ldd", programs...).Output()
	if err != nil {
		return "", err
	}
	paths := programs
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		paths = append(paths, match[1])
	}
	err = filepath.WalkDir("/usr/share/postgresql/"+filepath.Base(filepath.Dir(bin)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	var layer image.Layer
	for _, path := range paths {
		content, readErr := os.ReadFile(path)
		layer.File(strings.TrimPrefix(filepath.Clean(path), "/"), 0o755, content)
		err = errors.Join(err, readErr)
	}
	layer.File("etc/passwd", 0o644, fmt.Appendf(nil, "postgres:x:%d:%[1]d::/tmp:/bin/sh\n", postgresUser))
	layer.Dir("usr/share/zoneinfo", 0o755, 0)
	base, baseErr := recipe.Minimal(context.Background(), runtime.GOARCH)
	if err = errors.Join(err, baseErr); err != nil {
		return "", err
	}
	built, err := layer.On(base, runtime.GOARCH, func(config *v1.Config) { config.Env = []string{"PATH=" + bin + ":/bin"} })
	if err != nil {
		return "", err
	}
	return load("postgres", built)
})

// load names an image by its content, so that no test meets another tree's.
func load(name string, built v1.Image) (string, error) {
	loader := os.Getenv("K8S_LOAD")
	if loader == "" {
		return "", errors.New("set K8S_LOAD to a command that loads an image's tarball into the cluster, such as `kind load image-archive`")
	}
	id, err := built.ConfigName()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "reins-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	tag, file := fmt.Sprintf("localhost/%s-test:%.12s", name, id.Hex), filepath.Join(dir, "image.tar")
	if err := image.Save(built, tag, file); err != nil {
		return "", err
	} else if output, err := exec.Command("sh", "-c", loader+` "$0"`, file).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", loader, err, output)
	}
	return tag, nil
}
