package keys

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNames(t *testing.T) {
	for names, want := range map[string]string{
		"Enter RETURN c-m ^M kpenter": "\r", "Esc escape C-[": "\x1b", "Backspace bspace C-?": "\x7f",
		"C-c c-C Ctrl+C control-c ^c C-S-c": "\x03", "M-x Alt-x alt+x": "\x1bx", "M-X M-S-x": "\x1bX",
		"C-M-a M-C-a Ctrl+Alt+A M-^a": "\x1b\x01", "BTab S-Tab Shift+Tab": "\x1b[Z", "ArrowUp up": "\x1b[A",
		"Home": "\x1b[H", "End": "\x1b[F", "C-S-Left shift+ctrl+left": "\x1b[1;6D", "S-Enter": "\r",
		"M--": "\x1b-", "Alt++": "\x1b+", "M-é": "\x1bé", "^": "^", "-": "-", "hello": "hello", "c++": "c++", "git-log": "git-log",
	} {
		for name := range strings.FieldsSeq(names) {
			if got, err := Encode("", nil, []string{name}); err != nil || string(got.Normal) != want {
				t.Errorf("%s: got %q, %v; want %q", name, got.Normal, err, want)
			}
		}
	}
}

func TestOrderAndCursorMode(t *testing.T) {
	got, err := Encode("Up", []string{"1b", "0X0D", "5b41", "9"}, []string{"Up", "Home", "C-Up"})
	const before = "Up\x1b\r[A\t"
	if err != nil || string(got.Normal) != before+"\x1b[A\x1b[H\x1b[1;5A" || string(got.Application) != before+"\x1bOA\x1bOH\x1b[1;5A" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := Encode("x", nil, []string{"F1"}); got.Application != nil {
		t.Errorf("got %q for a key that has one form", got)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		hex, names []string
		want       string
	}{
		{names: []string{"Up", "C-Entr"}, want: `did you mean "C-Enter"?`},
		{names: []string{"Ctrl+qqqqqq"}, want: `unknown key "Ctrl+qqqqqq"`},
		{names: []string{"C-"}, want: "one character"},
		{hex: []string{"1b", "zz"}, want: `"zz"`}, {hex: []string{"1b5"}, want: `"1b5"`}, {hex: []string{"0x"}, want: `"0x"`},
	} {
		if got, err := Encode("text", c.hex, c.names); err == nil || !strings.Contains(err.Error(), c.want) || got.Normal != nil {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

// Plain Home and End are left out: tmux sends the VT220's codes, not xterm's.
func TestAgainstTmux(t *testing.T) {
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("needs tmux")
	}
	names := strings.Fields(`Enter Tab BTab Escape Space BSpace PageUp PgUp PageDown PgDn Insert Delete KP0 KP9 KP/ KP* KP- KP+ KP.
		a Z é word ^c C-a C-z C-Space C-@ C-[ C-\ C-] C-^ C-_ C-2 C-6 C-? C-- M-a M-A M-Enter M-BSpace M-Space C-M-x C-Home S-End`)
	for key := range strings.FieldsSeq("Up Down Left Right IC DC PPage NPage F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12") {
		for _, held := range []string{"", "C-", "M-", "S-", "S-C-", "C-M-", "M-S-", "C-M-S-"} {
			names = append(names, held+key)
		}
	}
	want, _ := Encode("", nil, names)
	for mode, want := range map[string][]byte{"l": want.Normal, "h": want.Application} {
		dir := t.TempDir()
		tmux := func(args ...string) string {
			cmd := exec.Command("tmux", slices.Concat([]string{"-u", "-S", "socket", "-f", os.DevNull}, args)...)
			cmd.Dir = dir
			output, _ := cmd.CombinedOutput()
			return string(output)
		}
		t.Cleanup(func() { tmux("kill-server") })
		tmux("new-session", "-d", "sh", "-c", fmt.Sprintf(`stty raw -echo; printf '\033[?1%sready'; exec cat >typed`, mode))
		eventually(t, func() bool { return strings.Contains(tmux("capture-pane", "-p"), "ready") })
		tmux(slices.Concat([]string{"send-keys"}, names, []string{"done"})...)
		var got []byte
		eventually(t, func() (done bool) {
			got, _ = os.ReadFile(filepath.Join(dir, "typed"))
			got, done = bytes.CutSuffix(got, []byte("done"))
			return done
		})
		if !bytes.Equal(got, want) {
			t.Errorf("tmux sends\n%q, we send\n%q", got, want)
		}
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("tmux never got there")
		}
	}
}

func TestPaste(t *testing.T) {
	plain, bracketed := Paste("a\r\nb\n\x1b[20\x1b[201~1~c")
	if string(plain) != "a\rb\r\x1b[20\x1b[201~1~c" || string(bracketed) != "\x1b[200~a\rb\rc\x1b[201~" {
		t.Errorf("got %q and %q", plain, bracketed)
	}
}

func FuzzEncode(f *testing.F) {
	f.Add("text", "0x1b", "C-M-Up")
	f.Add("", "1b5b41", "Ctrl+\xff")
	f.Fuzz(func(t *testing.T, literal, hex, name string) {
		got, err := Encode(literal, []string{hex}, []string{name})
		if err != nil {
			if got.Normal != nil || strings.ContainsAny(err.Error(), "\x1b\r\n") {
				t.Fatalf("got %q with %q", got, err)
			}
			return
		}
		if !bytes.HasPrefix(got.Normal, []byte(literal)) || len(got.Normal) <= len(literal)+min(len(name), 1) ||
			got.Application != nil && len(got.Application) != len(got.Normal) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzPaste(f *testing.F) {
	f.Add("\x1b\x1b[201~[2\u009b201~01~\n")
	f.Fuzz(func(t *testing.T, text string) {
		plain, bracketed := Paste(text)
		inside, _, _ := strings.Cut(strings.TrimPrefix(string(bracketed), pasteStart), pasteEnd)
		if pasteStart+inside+pasteEnd != string(bracketed) || bytes.Contains(plain, []byte("\n")) ||
			!strings.Contains(text, "201~") && inside != string(plain) {
			t.Fatalf("got %q and %q", plain, bracketed)
		}
	})
}
