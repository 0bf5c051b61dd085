//go:build linux && amd64 && wine

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

// standIn takes the place of PowerShell, whose Windows build is not at hand. It gives the command
// to cmd.exe, except for `sizes`, which answers each line with the console's size.
const standIn = `package main

import ("bufio"; "fmt"; "os"; "os/exec"; "strings"; "syscall"; "unsafe")

func main() {
	// Wine 8, unlike Windows, leaves the standard handles of a pseudoconsole's program unset.
	if os.Stdout.Fd() == 0 {
		os.Stdin, _ = os.OpenFile("CONIN$", os.O_RDWR, 0)
		os.Stdout, _ = os.OpenFile("CONOUT$", os.O_RDWR, 0)
		os.Stderr = os.Stdout
	}
	_, command, _ := strings.Cut(os.Args[len(os.Args)-1], "$ReinsCommand = '")
	command, _, _ = strings.Cut(command, "'; try")
	for lines := bufio.NewScanner(os.Stdin); command == "sizes" && lines.Scan(); {
		var info [11]int16
		syscall.NewLazyDLL("kernel32.dll").NewProc("GetConsoleScreenBufferInfo").Call(os.Stdout.Fd(), uintptr(unsafe.Pointer(&info)))
		fmt.Printf("%s:%dx%d\n", lines.Text(), info[0], info[1])
	}
	cmd := exec.Command("cmd.exe")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, &syscall.SysProcAttr{CmdLine: "cmd /c " + command}
	cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
}`

// bottle is a throwaway wine prefix.
type bottle struct {
	dir, wine string
	env       []string
}

func newBottle(t *testing.T) *bottle {
	b := &bottle{wine: harness.Need(t, "wine"), dir: t.TempDir()}
	linker := harness.Need(t, "x86_64-w64-mingw32-ld")
	// Without the overrides, wine would offer to download .NET and a browser.
	b.env = []string{"WINEPREFIX=" + b.dir, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=", "GOOS=windows", "CGO_ENABLED=0"}
	t.Cleanup(func() {
		// These address only the server of this prefix.
		_, _ = b.command("wineserver", "-k").Run(), b.command("wineserver", "-w").Run()
	})
	b.run(t, b.wine, "wineboot", "-i")
	// Go needs a function that wine 8 has only under an older name.
	if dll := b.path("windows/system32/bcryptprimitives.dll"); !exists(dll) {
		b.run(t, linker, "--shared", "-e", "0", "-o", dll, b.write(t, "random.def", "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n"))
	}
	return b
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (b *bottle) path(name string) string { return filepath.Join(b.dir, "drive_c", name) }

func (b *bottle) write(t *testing.T, name, text string) string {
	if err := os.WriteFile(b.path(name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return b.path(name)
}

func (b *bottle) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), b.env...)
	return cmd
}

func (b *bottle) run(t *testing.T, name string, args ...string) {
	t.Helper()
	// Wine's own services would hold a pipe open.
	log, err := os.CreateTemp(b.dir, "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := b.command(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
}

func TestWine(t *testing.T) {
	b := newBottle(t)
	t.Run("packages", func(t *testing.T) {
		b.run(t, "go", "test", "-count=1", "-vet=off", "-timeout=2m", "-exec", b.wine, "./nodehost/proctree", "./nodehost/runner", "./nodehost/gate", "./services/environ")
	})
	t.Run("node", func(t *testing.T) { testWindowsNode(t, b) })
}

func testWindowsNode(t *testing.T, b *bottle) {
	b.run(t, "go", "build", "-o", b.path("reins-node.exe"), "./nodehost/cmd/reins-node")
	b.run(t, "go", "build", "-o", b.path("Program Files/PowerShell/7/pwsh.exe"), b.write(t, "standin.go", standIn))
	w := harness.New(t)
	w.Config(`{tools: {exec: {worker: "windows"}}}`)
	node := w.NewNode()
	node.Prepare = func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = b.wine, append([]string{b.wine, `C:\reins-node.exe`}, cmd.Args[1:]...)
		cmd.Env = append(append(cmd.Env, b.env...), `REINS_HOME=C:\reins`)
	}
	w.Join(node, "windows")

	w.Exec("echo %WORD%& cd& exit 7", args{"env": args{"word": "hello"}}).Exited(7, "hello\r\nC:\\reins\\workspace\r\n")
	w.Exec("set /p line=& call echo %line%", args{"input": "typed\r\n"}).Exited(0, "typed\r\n")
	w.Exec("sizes", args{"pty": true, "timeoutSeconds": 1, "yieldMs": 60000}).Ended("failed", "overall-timeout")
	w.Patch(nil, "*** Add File: sub/note.txt", "+patched").OK()
	w.Exec(`type sub\note.txt`).Exited(0, "patched\n")
	last := w.Exec("echo last& exit 3", args{"pty": true})
	last.Check(last.ExitCode != nil && *last.ExitCode == 3 && strings.Contains(last.Aggregated, "last"), "a terminal's last output")

	session := w.Start("sizes", args{"pty": true})
	w.Process("write", session, args{"data": "first\r"}).OK()
	w.See(session, "first:120x30")
	// Wine 8 has only a stub for this.
	resized := w.Process("resize", session, args{"cols": 90, "rows": 20})
	resized.Check(resized.Code == 200 || strings.Contains(resized.Message, "Not implemented"), "a resize")
	refused := w.Process("kill", session, args{"signal": "SIGUSR1"})
	refused.Check(strings.Contains(refused.Message, "can't be sent on Windows"), "a refusal")
	w.Process("kill", session).OK()
	w.Finish(session).Ended("completed", "manual-cancel")
}
