//go:build unix

package terminal

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// program is a real program on a terminal, in a folder of its own.
type program struct {
	*Terminal
	t       *testing.T
	cmd     *exec.Cmd
	changed chan struct{}
}

func start(t *testing.T, name string, args ...string) *program {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("needs %s", name)
	}
	p := &program{t: t, cmd: exec.Command(name, args...), changed: make(chan struct{}, 1)}
	term, slave, err := Open(Size{Cols: 60, Rows: 10}, func(reply []byte) { _, _ = p.Master().Write(reply) })
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	p.Terminal, p.cmd.Dir = term, t.TempDir()
	p.cmd.Env = append(os.Environ(), "TERM=xterm-256color", "HOME="+p.cmd.Dir, "LESS=", "LANG=C.UTF-8")
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = slave, slave, slave
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var pump sync.WaitGroup
	pump.Go(func() {
		for buffer := make([]byte, 4096); ; {
			n, err := term.Master().Read(buffer)
			if err != nil {
				return
			}
			term.Feed(buffer[:n])
			select {
			case p.changed <- struct{}{}:
			default:
			}
		}
	})
	t.Cleanup(func() {
		term.Close()
		_, _ = p.cmd.Process.Kill(), p.cmd.Wait()
		pump.Wait()
	})
	return p
}

func (p *program) await(text string) Screen {
	p.t.Helper()
	for giveUp := time.After(time.Minute); ; {
		screen := p.Screen()
		if strings.Contains(screen.Text, text) {
			return screen
		}
		select {
		case <-p.changed:
		case <-giveUp:
			p.t.Fatalf("%q never appeared on:\n%s", text, screen.Text)
		}
	}
}

func (p *program) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *program) send(input string) {
	p.t.Helper()
	_, err := p.Write([]byte(input))
	p.must(err)
}

func TestVim(t *testing.T) {
	p := start(t, "vim", "--clean", "-n", "note")
	if screen := p.await("[New]"); !screen.Alternate {
		t.Error("vim is not on the alternate screen")
	}
	p.send("ihello 世界\rbye\x1b")
	p.await("hello 世界\nbye\n~")
	p.send(":wq\r")
	p.must(p.cmd.Wait())
	if saved, _ := os.ReadFile(filepath.Join(p.cmd.Dir, "note")); string(saved) != "hello 世界\nbye\n" {
		t.Errorf("saved %q", saved)
	}
}

func TestLess(t *testing.T) {
	if _, err := exec.LookPath("less"); err != nil {
		t.Skip("needs less")
	}
	p := start(t, "sh", "-c", "echo before; seq 100 | less; echo after")
	p.await("8\n9\n:")
	if !p.Modes().ApplicationCursor {
		t.Error("less turns on application cursor keys")
	}
	p.send("\x1bOB")
	p.await("9\n10\n:")
	p.send("G")
	p.await("100\n(END)")
	p.send("q")
	p.await("before\nafter")
}

func TestPython(t *testing.T) {
	p := start(t, "python3", "-q")
	p.await(">>>")
	p.send("6*\x017+\x057\r")
	p.await(">>> 7+6*7\n49\n>>>")
	p.must(p.SendEOF())
	p.must(p.cmd.Wait())
}

func TestResizeSignalsTheProgram(t *testing.T) {
	p := start(t, "sh", "-c", "trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done")
	p.await("10 60")
	p.must(p.Resize(Size{Cols: 40, Rows: 4}))
	if screen := p.await("10 60\n4 40"); screen.Size != (Size{Cols: 40, Rows: 4}) {
		t.Errorf("the screen is %v", screen.Size)
	}
}

func TestAProgramReadsItsAnswer(t *testing.T) {
	start(t, "bash", "-c", `stty -echo; printf 'ab\033[6n'; read -d R at; echo " at ${at#*[}"`).await("ab at 1;3")
}

func TestLongAndUnfinishedLinesArriveWhole(t *testing.T) {
	for _, writes := range [][]string{
		{}, {"partial"}, {"whole\n"}, {strings.Repeat("x", maxLine)}, {strings.Repeat("x", maxLine), "\nmore"},
		{strings.Repeat("é", 100_000) + "\nmore\n"}, {strings.Repeat("a", 3000), strings.Repeat("b", 3000), "\n"},
	} {
		p := start(t, "sh", "-c", "stty -echo; echo ready; cat >first; cat >second")
		p.await("ready")
		for _, input := range writes {
			p.send(input)
		}
		p.must(p.SendEOF())
		p.send("é\x7fnext\n")
		p.must(p.SendEOF())
		p.must(p.cmd.Wait())
		for name, want := range map[string]string{"first": strings.Join(writes, ""), "second": "next\n"} {
			if got, _ := os.ReadFile(filepath.Join(p.cmd.Dir, name)); string(got) != want {
				t.Errorf("%s has %d bytes, %.20q; want %d, %.20q", name, len(got), got, len(want), want)
			}
		}
	}
}

func TestCloseEndsABlockedWrite(t *testing.T) {
	p := start(t, "sleep", "600")
	result := make(chan error)
	go func() {
		_, err := p.Write([]byte(strings.Repeat("unread\n", 1<<20)))
		result <- err
	}()
	p.await("unread")
	p.Close()
	if <-result == nil || !errors.Is(p.Resize(Size{Cols: 5, Rows: 5}), os.ErrClosed) {
		t.Error("a closed terminal took input or a size")
	}
}

func TestTerminalsLeaveNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t)
	use := func() (descriptors int) {
		term, slave, err := Open(Size{Cols: 20, Rows: 5}, func([]byte) {})
		if err != nil {
			t.Fatal(err)
		}
		term.Feed([]byte("hello\x1b[6n"))
		_, _ = slave.Close(), term.Close()
		entries, _ := os.ReadDir("/dev/fd")
		return len(entries)
	}
	before, after := use(), 0
	for range 500 {
		after = use()
	}
	if before == 0 || after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}
