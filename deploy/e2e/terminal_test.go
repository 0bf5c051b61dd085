//go:build unix

package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/reins/reins/deploy/harness"
)

// seeScreen waits until a session's screen has all the texts.
func seeScreen(w *harness.World, session string, texts ...string) (last harness.Reply) {
	w.T.Helper()
	for _, text := range texts {
		w.Await("the screen to show "+text, func() bool {
			last = w.Process("screen", session).OK()
			return strings.Contains(last.Screen, text)
		})
	}
	return last
}

func TestRealPrograms(t *testing.T) {
	stack := newWorld(t)
	stack.Up()
	inTerminal := args{"pty": true}
	keys := func(names ...string) args { return args{"keys": names} }
	for program, use := range map[string]func(*harness.World){
		"vim": func(w *harness.World) {
			w.Write("notes.txt", "one\ntwo\n")
			session := w.Start("vim -u DEFAULTS -i NONE -c 'set autoindent' notes.txt", inTerminal)
			seeScreen(w, session, "one\ntwo\n~")
			w.Process("send-keys", session, keys("Down", "o")).OK()
			w.Process("paste", session, args{"text": "  three\n  four"}).OK()
			seeScreen(w, session, "four", "INSERT")
			w.Process("send-keys", session, keys("C-c")).OK()
			w.Process("submit", session, args{"text": ":wq"}).OK()
			reply := w.Finish(session).Ended("completed", "exit")
			reply.Check(w.Read("notes.txt") == "one\ntwo\n  three\n  four\n", "the edit, not "+w.Read("notes.txt"))
		},
		"less": func(w *harness.World) {
			session := w.Start("seq 1 1000 | less", inTerminal)
			seeScreen(w, session, "\n29\n:")
			w.Waiting(session)
			w.Process("send-keys", session, keys("PageDown", "Down")).OK()
			reply := seeScreen(w, session, "\n59\n:")
			reply.Check(strings.HasPrefix(reply.Screen, "31\n"), "the second page")
			w.Process("send-keys", session, keys("q")).OK()
			w.Finish(session).Ended("completed", "exit")
		},
		"top": func(w *harness.World) {
			session := w.Start("top", inTerminal)
			seeScreen(w, session, "load average", "PID")
			w.Process("send-keys", session, keys("q")).OK()
			w.Finish(session).Ended("completed", "exit")
		},
		"python3": func(w *harness.World) {
			session := w.Start("python3 -q", inTerminal)
			seeScreen(w, session, ">>>")
			w.Process("submit", session, args{"text": "6 * 7"}).OK()
			w.See(session, ">>> 6 * 7\n42\n")
			w.Process("send-keys", session, keys("Up", "BSpace", "8", "Enter")).OK()
			w.See(session, ">>> 6 * 8\n48\n")
			w.Waiting(session)
			w.Process("send-keys", session, keys("C-d")).OK()
			w.Finish(session).Ended("completed", "exit")
		},
		"sqlite3": func(w *harness.World) {
			session := w.Start("sqlite3", inTerminal)
			seeScreen(w, session, "sqlite>")
			w.Process("submit", session, args{"text": "select 6 * 7 * 100;"}).OK()
			w.See(session, "4200")
			w.Process("submit", session, args{"text": ".quit"}).OK()
			w.Finish(session).Ended("completed", "exit")
		},
		"fish": func(w *harness.World) {
			session := w.Start("fish --no-config", inTerminal)
			w.Waiting(session)
			w.Process("submit", session, args{"text": "math 6 x 700; exit 3"}).OK()
			reply := w.Finish(session).Ended("completed", "exit")
			reply.Check(*reply.ExitCode == 3 && strings.Contains(reply.Aggregated, "4200"), "fish's answer")
		},
	} {
		t.Run(program, func(t *testing.T) {
			harness.Need(t, program)
			t.Parallel()
			use(stack.For(t))
		})
	}
}

// person is someone at a real terminal who runs the CLI.
type person struct {
	w      *harness.World
	cmd    *exec.Cmd
	master *os.File
	mu     sync.Mutex
	seen   []byte
}

func sitDown(w *harness.World, args ...string) *person {
	p := &person{w: w, cmd: w.Command(args...)}
	p.cmd.Env = append(slices.Clone(p.cmd.Env), "TERM=vt220")
	var err error
	p.master, err = pty.StartWithSize(p.cmd, &pty.Winsize{Cols: 80, Rows: 24})
	w.Must(err)
	w.T.Cleanup(func() { _, _ = p.cmd.Process.Kill(), p.master.Close() })
	go func() {
		for chunk := make([]byte, 4096); ; {
			size, err := p.master.Read(chunk)
			if err != nil {
				return
			}
			p.mu.Lock()
			p.seen = append(p.seen, chunk[:size]...)
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *person) saw(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Contains(p.seen, []byte(text))
}

func (p *person) see(text string) {
	p.w.T.Helper()
	p.w.Await("the person to see "+text, func() bool { return p.saw(text) })
}

func (p *person) press(keys string) {
	_, err := p.master.WriteString(keys)
	p.w.Must(err)
}

func (p *person) exitCode() int {
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}

func TestAttachToTypeAPassword(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "REINS_LOG_LEVEL=debug")
	session := w.Start(`printf 'Password: '; read -rs p; printf '\033]52;c;eA==\007'; echo "got ${#p} at $(stty size)"; read -r _; stty size`, args{"pty": true})
	w.Waiting(session)
	p := sitDown(w, "process", "attach", session)
	p.see("Password:")
	p.press("hunter2-secret\r")
	p.see("got 14 at 24 80")
	p.press("\x1d")
	if code := p.exitCode(); code != 0 || p.saw("hunter2") || p.saw("]52") {
		t.Errorf("attach exited with %d after %q", code, p.seen)
	}

	p = sitDown(w, "process", "attach", "--read-only", session)
	p.see("got 14")
	w.Process("submit", session).OK()
	p.see("Exit code 0")
	w.Finish(session).Exited(0, "Password: got 14 at 24 80\n\n30 120\n")
	w.Must(filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("the password is in %s", path)
		}
		return err
	}))
}

func TestExecWithATerminal(t *testing.T) {
	w := newWorld(t)
	p := sitDown(w, "exec", "--pty", "--", `echo "$TERM $(stty size)"; until [ "$(stty size)" = '40 100' ]; do sleep .02; done; echo resized; read -r x; echo "got $x"; exec cat`)
	p.see("vt220 24 80\r\n")
	w.Must(pty.Setsize(p.master, &pty.Winsize{Cols: 100, Rows: 40}))
	p.see("resized")
	p.press("typed\r")
	p.see("got typed")
	p.press("\x03")
	if code := p.exitCode(); code != 130 {
		t.Errorf("exit code %d", code)
	}
	if got := w.Try(strings.NewReader("piped\n"), "exec", "-t", "--", "test -t 0 && cat >/dev/null; exit 4"); got.Code != 4 || got.Stdout != "piped\r\n" {
		t.Errorf("without a terminal of its own: %+v", got)
	}
}
