package harness

import (
	"net/http"
	"os/exec"
	"testing"

	"github.com/reins/reins/deploy/stack"
)

// Remote returns a view of a gateway that something else runs. It has no files here, and cli
// returns the command that runs `reins` beside that gateway.
func Remote(t *testing.T, url string, client *http.Client, cli func(args ...string) *exec.Cmd) *World {
	elsewhere := &stack.Stack{Prepare: func(cmd *exec.Cmd) {
		actual := cli(cmd.Args[1:]...)
		cmd.Path, cmd.Args, cmd.Env, cmd.Err = actual.Path, actual.Args, actual.Env, actual.Err
	}}
	return &World{Stack: elsewhere, T: t, HTTP: client, door: &door{url: url, tokens: map[string]string{}}}
}

// Bin returns the folder of the programs that Main built.
func Bin() string { return bin }
