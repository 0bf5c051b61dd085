package inputwait

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

func pipe(t testing.TB) (ours, theirs *os.File) {
	theirs, ours, err := os.Pipe()
	return closeLater(t, ours, theirs, err)
}

func terminal(t testing.TB) (ours, theirs *os.File) {
	ours, theirs, err := pty.Open()
	return closeLater(t, ours, theirs, err)
}

func closeLater(t testing.TB, ours, theirs *os.File, err error) (_, _ *os.File) {
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

// start runs a script that needs a program, and returns once it has written a line to descriptor 3.
func start(t testing.TB, stdin *os.File, needs, script string) []int {
	if _, err := exec.LookPath(needs); err != nil {
		t.Skipf("needs %s", needs)
	}
	signal, ready := pipe(t)
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Stdin, cmd.ExtraFiles = t.TempDir(), stdin, []*os.File{signal}
	cmd.Env = append(os.Environ(), "TERM=xterm", "HOME="+cmd.Dir)
	if strings.HasPrefix(stdin.Name(), "/dev/") {
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdin, stdin, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	_ = signal.Close()
	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		t.Fatalf("%s never got ready: %v", script, err)
	}
	return []int{cmd.Process.Pid}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("never %s", what)
		}
	}
}

func python(setup, wait string) string {
	return fmt.Sprintf("exec python3 -c 'import os, select, threading\n%s\nos.write(3, b\"\\n\")\n%s'", setup, wait)
}

func TestWaiting(t *testing.T) {
	for _, c := range []struct {
		name, needs, script string
		terminalOnly        bool
	}{
		{"read", "cat", "echo >&3; exec cat", false},
		{"select", "python3", python("", "select.select([os.dup2(0, 70)], [], [])"), false},
		{"poll", "python3", python("p = select.poll(); p.register(0, select.POLLIN)", "p.poll()"), false},
		{"thread", "python3", python("", "threading.Thread(target=os.read, args=(0, 1)).start()"), false},
		{"node", "node", "echo >&3; exec node -e 'process.stdin.resume()'", false},
		{"password", "bash", "exec </dev/null; echo >&3; read -s </dev/tty", true},
		{"readline", "bash", "echo >&3; read -e", true},
		{"vim", "vim", "echo >&3; exec vim --clean -n", true},
		{"less", "less", "seq 500 >text; echo >&3; exec less text", true},
	} {
		for kind, open := range map[string]func(testing.TB) (_, _ *os.File){"terminal": terminal, "pipe": pipe} {
			if c.terminalOnly && kind == "pipe" {
				continue
			}
			t.Run(c.name+" on a "+kind, func(t *testing.T) {
				ours, theirs := open(t)
				pids := start(t, theirs, c.needs, c.script)
				eventually(t, "waiting", func() bool { return Detect(pids, ours) })
				if other, _ := open(t); Detect(pids, other) {
					t.Error("waiting for another command's input")
				}
			})
		}
	}
}

func TestNotWaiting(t *testing.T) {
	const other = "r, w = os.pipe(); "
	for _, c := range []struct{ name, needs, script, state string }{
		{"sleep without echo", "sleep", "stty -echo; echo >&3; exec sleep 600", "(sleep) S"},
		{"busy", "bash", "echo >&3; while :; do :; done", ") R"},
		{"read", "python3", python(other, "os.read(r, 1)"), ") S"},
		{"select", "python3", python(other, "select.select([r], [], [0])"), ") S"},
		{"poll", "python3", python(other+"p = select.poll(); p.register(r); p.register(0, 0)", "p.poll()"), ") S"},
		{"epoll", "python3", python(other+"p = select.epoll(); p.register(r); p.register(0, 0)", "p.poll()"), ") S"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ours, theirs := terminal(t)
			pids := start(t, theirs, c.needs, c.script)
			eventually(t, c.state, func() bool {
				stat, _ := readFile(fmt.Sprintf("/proc/%d/stat", pids[0]))
				return strings.Contains(stat, c.state)
			})
			if Detect(pids, ours) {
				t.Error("counted as waiting")
			}
		})
	}
}

func TestAHiddenProcessIsJudgedByEcho(t *testing.T) {
	if os.Getuid() == 0 {
		// Nothing is hidden from root, so run the tests again as nobody.
		cmd := exec.Command("/proc/self/exe", "-test.run", "^"+t.Name()+"$")
		cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	for script, want := range map[string]bool{"stty -echo": true, "stty echo": false, "stty raw -echo": false} {
		ours, theirs := terminal(t)
		// Like a setuid program, one that can be run but not read is hidden from its user.
		pids := start(t, theirs, "bash", script+`; cp "$BASH" hidden; chmod 111 hidden; exec ./hidden -c 'echo >&3; read'`)
		if got := Detect(pids, ours); got != want {
			t.Errorf("after %s: got %v", script, got)
		}
	}
	ours, theirs := terminal(t)
	pids := start(t, theirs, "bash", "echo >&3; read")
	eventually(t, "seen by its own user", func() bool { return Detect(pids, ours) })
}

func BenchmarkDetect(b *testing.B) {
	ours, theirs := terminal(b)
	pids := start(b, theirs, "bash", "echo >&3; read -e")
	for b.Loop() {
		Detect(pids, ours)
	}
}
