package stack

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// UseEngine lets the stack reach the container engines that this process does.
func (s *Stack) UseEngine() {
	for _, pair := range os.Environ() {
		if strings.HasPrefix(pair, "DOCKER_") || strings.HasPrefix(pair, "CONTAINERS_") || strings.HasPrefix(pair, "XDG_RUNTIME_DIR=") {
			s.Env = append(s.Env, pair)
		}
	}
}

// MakeImage gives an engine an image with some of this machine's programs in /bin, and returns its name.
func (s *Stack) MakeImage(engine string, programs ...string) (string, error) {
	sources, linked := map[string]string{}, []string{filepath.Join(s.Bin, "reins-node")}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			return "", err
		}
		sources["/bin/"+program], linked = path, append(linked, path)
	}
	// It fails for a static program, and lists the others' libraries all the same.
	listing, _ := exec.Command("ldd", linked...).Output()
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
		sources[match[1]] = match[1]
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		content, err := os.ReadFile(sources[path])
		if err != nil {
			return "", err
		}
		// Close tells of a failure.
		_ = writer.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))})
		_, _ = writer.Write(content)
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	name := "localhost/" + filepath.Base(s.Dir) + ":local"
	load := exec.Command(engine, "import", "--change", "ENV FROM_IMAGE=yes", "--change", "ENV PATH=/bin", "--change", "LABEL stack="+filepath.Base(s.Dir), "-", name)
	load.Stdin = &archive
	if said, err := load.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s import: %w: %s", engine, err, said)
	}
	return name, nil
}
