// Package harness drives a throwaway stack from tests, through HTTP and the CLI.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/reins/reins/services/store/testdb"
)

const module = "github.com/reins/reins"

// bin holds the programs that Main built.
var bin string

// postgres has a database for each stack, if it is chosen.
var postgres *testdb.Server

// Main builds the programs, with the race detector if the tests have it, and runs the tests.
func Main(m *testing.M) int {
	var err error
	if bin, err = os.MkdirTemp("", "reins-bin-"); err == nil {
		defer os.RemoveAll(bin)
		// Some tests run the programs as another user.
		err = os.Chmod(bin, 0o755)
	}
	if err == nil {
		args := []string{"build", "-o", bin}
		if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			args = append(args, "-race")
		}
		build := exec.Command("go", append(args, module+"/services/cmd/...", module+"/gateway/cmd/...", module+"/nodehost/cmd/...", module+"/approver/cmd/...")...)
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the programs:", err)
		return 1
	}
	if testdb.Chosen() {
		if postgres, err = testdb.NewServer("fsync=off"); err != nil {
			fmt.Fprintln(os.Stderr, "starting PostgreSQL:", err)
			return 1
		}
		defer postgres.Close()
	}
	return m.Run()
}
