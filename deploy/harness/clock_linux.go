package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/deploy/stack"
)

const (
	skewVariable = "WALL_CLOCK_SKEW"
	// readClock is where time.Now gets the wall clock, and the monotonic one that stays as it is.
	readClock = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	skewFile  = `package time

import "syscall"

var skewSeconds = func() int64 {
	text, _ := syscall.Getenv("` + skewVariable + `")
	skew, _ := ParseDuration(text)
	return int64(skew / Second)
}()
`
)

var errToolchainInCache = errors.New("needs a Go toolchain outside the module cache, in which no file can be overlaid")

// Skew makes a node that has not started read a wall clock that is off. Go
// reads the clock through the vDSO, past faketime, and time namespaces leave
// the wall clock alone, so this is a build with a changed time.Now.
func (w *World) Skew(node *stack.Node, by time.Duration) *stack.Node {
	w.T.Helper()
	dir, err := buildSkewed()
	if errors.Is(err, errToolchainInCache) {
		w.T.Skip(err)
	}
	w.Must(err)
	node.Bin, node.Env = dir, append(node.Env, skewVariable+"="+by.String())
	return node
}

var buildSkewed = sync.OnceValues(func() (string, error) {
	paths, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return "", err
	}
	root, cache, _ := strings.Cut(strings.TrimSpace(string(paths)), "\n")
	if strings.HasPrefix(root, cache+"/") {
		return "", errToolchainInCache
	}
	original := filepath.Join(root, "src", "time")
	source, err := os.ReadFile(filepath.Join(original, "time.go"))
	if err != nil {
		return "", err
	} else if !strings.Contains(string(source), readClock) {
		return "", errors.New("time.Now is written differently in this version of Go: update readClock")
	}
	dir := filepath.Join(bin, "skewed")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	replace := map[string]string{}
	for name, text := range map[string]string{"time.go": strings.Replace(string(source), readClock, readClock+"\tsec += skewSeconds\n", 1), "skew.go": skewFile} {
		replace[filepath.Join(original, name)] = filepath.Join(dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	path := filepath.Join(dir, "overlay.json")
	if err = errors.Join(err, os.WriteFile(path, overlay, 0o644)); err != nil {
		return "", err
	}
	if text, err := exec.Command("go", "build", "-overlay", path, "-o", dir, module+"/nodehost/cmd/reins-node").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building with a skewed clock: %w: %s", err, text)
	}
	return dir, nil
})
