package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

// initialised runs a program, and returns how many allocations each package made before main.
func initialised(t *testing.T, cmd *exec.Cmd) map[string]int {
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	trace, _ := cmd.CombinedOutput()
	allocations := map[string]int{}
	for line := range strings.Lines(string(trace)) {
		// init PACKAGE @T ms, T ms clock, N bytes, N allocs
		if words := strings.Fields(line); len(words) == 11 && words[0] == "init" {
			allocations[words[1]], _ = strconv.Atoi(words[9])
		}
	}
	if allocations["os"] == 0 {
		t.Fatalf("%s left no trace:\n%s", cmd, trace)
	}
	return allocations
}

func TestTheCLISetsUpLittleBeforeMain(t *testing.T) {
	for name, count := range initialised(t, exec.Command(filepath.Join(harness.Bin(), "reins"), "--version")) {
		if strings.Contains(name, "/reins/services/") && count > 100 {
			t.Errorf("%s makes %d allocations at each start: set things up on first use", name, count)
		}
	}
}

func TestAKeeperBranchesOffBeforeTheLibrariesAreSetUp(t *testing.T) {
	// Its host has hung up already, so it ends at once.
	theirs, ours, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	ours.Close()
	keeper := &exec.Cmd{Path: filepath.Join(harness.Bin(), "reins-node"), Args: []string{"reins-keeper"}, ExtraFiles: []*os.File{theirs}}
	for name := range initialised(t, keeper) {
		if name == "net" || name == "regexp" || name == "google.golang.org/protobuf/proto" {
			t.Errorf("%s is set up first: see the init function of proctree", name)
		}
	}
	if !keeper.ProcessState.Success() {
		t.Errorf("the keeper: %v", keeper.ProcessState)
	}
}
