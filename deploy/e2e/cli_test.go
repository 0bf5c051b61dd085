//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestExecExitCodes(t *testing.T) {
	w := newWorld(t)
	w.Write("sub/file", "in sub")
	for _, row := range []struct {
		args []string
		want harness.Exit
	}{
		{[]string{"--", "echo out; echo err >&2; exit 5"}, harness.Exit{Code: 5, Stdout: "out\n", Stderr: "err\n"}},
		{[]string{"--", "kill -9 $$"}, harness.Exit{Code: 137}},
		{[]string{"-C", "sub", "cat", "file"}, harness.Exit{Stdout: "in sub"}},
		{[]string{"-e", "A=b=c", "--", "echo $A"}, harness.Exit{Stdout: "b=c\n"}},
		{[]string{"--", "printf %s '\xff'"}, harness.Exit{Stdout: "\xff"}},
		{[]string{"--", "printf", "%s", "\xff"}, harness.Exit{Stdout: "\xff"}},
		{[]string{"--timeout", "100ms", "--", "sleep 600"}, harness.Exit{Code: 124, Stderr: "Timed out"}},
		{[]string{"-C", "absent", "--", "true"}, harness.Exit{Code: 125, Stderr: "absent"}},
		{[]string{"--bogus", "--", "true"}, harness.Exit{Code: 125, Stderr: "--bogus"}},
		{[]string{"--agent", "a/b", "--", "true"}, harness.Exit{Code: 125, Stderr: "a/b"}},
		{nil, harness.Exit{Code: 125, Stderr: "give a command"}},
	} {
		got := w.Try(nil, append([]string{"exec"}, row.args...)...)
		if got.Code != row.want.Code || got.Stdout != row.want.Stdout || !strings.Contains(got.Stderr, row.want.Stderr) || (got.Stderr == "") != (row.want.Stderr == "") {
			t.Errorf("%q: got %+v, want %+v", row.args, got, row.want)
		}
	}
}

func TestExecIsByteExact(t *testing.T) {
	w := newWorld(t)
	data := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	got := w.Try(bytes.NewReader(data), "exec", "--", "tee /dev/stderr")
	if got.Code != 0 || got.Stdout != string(data) || got.Stderr != string(data) {
		t.Errorf("exit %d with %d and %d bytes", got.Code, len(got.Stdout), len(got.Stderr))
	}
	if got := w.Try(bytes.NewReader(data), "exec", "--", "head -c 3"); got.Code != 0 || got.Stdout != string(data[:3]) {
		t.Errorf("a command that reads little: %+v", got)
	}
}

func TestExecEndsItsCommand(t *testing.T) {
	w := newWorld(t)
	for name, row := range map[string]struct {
		signal os.Signal
		code   int
	}{"interrupt": {os.Interrupt, 130}, "kill": {os.Kill, -1}, "closed stdout": {nil, -1}} {
		witness := w.NewWitness()
		cmd := w.Command("exec", "--", witness.Hold+"while :; do echo y; sleep .01; done")
		stdout, err := cmd.StdoutPipe()
		w.Must(err)
		w.Must(cmd.Start())
		_, err = bufio.NewReader(stdout).ReadString('\n')
		if w.Must(err); row.signal == nil {
			w.Must(stdout.Close())
		} else {
			w.Must(cmd.Process.Signal(row.signal))
		}
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != row.code {
			t.Errorf("%s: %v", name, cmd.ProcessState)
		}
		if row.signal == os.Interrupt {
			witness.Gone()
		}
		w.Await("the command to end after "+name, func() bool { return !witness.Alive() })
	}
}

func TestExecReplaysByKey(t *testing.T) {
	w := newWorld(t)
	for try := range 2 {
		got := w.Try(strings.NewReader("in\n"), "exec", "--idempotency-key", "k", "--", "cat >> count; echo out; echo err >&2; exit 3")
		if got.Code != 3 || got.Stdout != "out\n" || !strings.HasPrefix(got.Stderr, "err\n") || strings.Contains(got.Stderr, "earlier run") != (try == 1) || w.Read("count") != "in\n" {
			t.Errorf("got %+v after %q", got, w.Read("count"))
		}
	}
}

func TestProcessCommands(t *testing.T) {
	w := newWorld(t)
	var started struct{ Details harness.Details }
	w.Must(json.Unmarshal([]byte(w.CLI("call", "--json", "exec", `{"command":"seq 1 100000; cat # \u001b[31m\nexit","background":true}`)), &started))
	session := started.Details.SessionID
	if list := w.CLI("process", "list"); !strings.Contains(list, session) || !strings.Contains(list, `# \x1b[31m\nexit`) {
		t.Errorf("list: %q", list)
	}
	w.CLI("process", "poll", session, "--wait-for", "^100000$")
	var lines []string
	for i := range 100000 {
		lines = append(lines, fmt.Sprint(i+1))
	}
	for flags, want := range map[string][]string{"--offset 0": lines, "--offset 5 -n 60000": lines[5:60005], "-n 60000": lines[40000:], "": lines[99800:]} {
		if got := w.CLI(append([]string{"process", "log", session}, strings.Fields(flags)...)...); got != strings.Join(want, "\n") {
			t.Errorf("log %s: %d lines", flags, strings.Count(got, "\n")+1)
		}
	}
	follow := w.Command("process", "log", "-f", "-n", "1", session)
	stdout, err := follow.StdoutPipe()
	w.Must(err)
	w.Must(follow.Start())
	followed := bufio.NewReader(stdout)
	first, _ := followed.ReadString('\n')
	w.CLI("process", "write", "--eof", session, "typed")
	if rest, _ := followed.ReadString(0); first+rest != "100000\ntyped" || follow.Wait() != nil {
		t.Errorf("log -f: %q", first+rest)
	}
	w.CLI("process", "clear", session)
	if list := w.CLI("process", "list", "--json"); list != "[]" {
		t.Errorf("after clear: %s", list)
	}
}

func TestFirstCommandsRaceToStartOneStack(t *testing.T) {
	w := newWorld(t)
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() {
			if got, err := w.Reins("exec", "--", "echo hi"); got != "hi" || err != nil {
				t.Errorf("%q, %v", got, err)
			}
		})
	}
	callers.Wait()
	if info, err := os.Stat(w.Home); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the home: %v, %v", info, err)
	}
}

func TestUpMovesOffATakenPort(t *testing.T) {
	w := newWorld(t)
	w.Up()
	address := w.State().Gateway.GRPC
	w.CLI("down")
	if exit := w.Try(nil, "status"); exit.Code != 3 || !strings.Contains(exit.Stdout, "stopped") {
		t.Errorf("status: %+v", exit)
	}
	squatter, err := net.Listen("tcp", address)
	w.Must(err)
	defer squatter.Close()
	if got := w.CLI("exec", "--", "echo hi"); got != "hi" {
		t.Errorf("got %q", got)
	}
}

func TestOneCommandsSurroundingsDoNotStick(t *testing.T) {
	w := newWorld(t)
	within := func(script string) string {
		cmd := exec.Command("sh", "-c", script, filepath.Join(w.Bin, "reins"))
		cmd.Env = w.Env
		out, err := cmd.CombinedOutput()
		w.Must(err)
		return string(out)
	}
	if got := within(`umask 000; PROJECT=prod "$0" exec -- 'echo $PROJECT; umask'; umask 077; "$0" exec -- umask`); got != "prod\n0000\n0077\n" {
		t.Errorf("reins exec saw %q", got)
	}
	w.Exec("echo [$PROJECT]; umask").Exited(0, "[]\n0022\n")
}
