//go:build unix

package snapshot

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// patient limits never decide a test's outcome.
var patient = limits{patience: time.Hour, hard: time.Hour}

// An account is a throwaway home with a shell.
type account struct {
	testing.TB
	Config
	home string
	rc   string // ".bashrc" or ".zshrc"
}

func newAccount(tb testing.TB, name string) *account {
	path, err := exec.LookPath(name)
	if err != nil {
		tb.Skipf("needs %s: %v", name, err)
	}
	a := &account{TB: tb, home: tb.TempDir(), rc: "." + name + "rc"}
	a.Shell = shell.Shell{Path: path, Name: name}
	a.Env = []string{"HOME=" + a.home, "PATH=/usr/bin:/bin"}
	a.Dir = filepath.Join(tb.TempDir(), "it's $odd `here`")
	a.Launcher, err = proctree.NewLauncher(proctree.Options{Name: a.home, NoCgroup: true})
	a.must(err)
	tb.Cleanup(func() { a.must(a.Launcher.Close()) })
	return a
}

func eachShell(t *testing.T, test func(*account)) {
	for _, name := range []string{"bash", "zsh"} {
		t.Run(name, func(t *testing.T) { test(newAccount(t, name)) })
	}
}

func (a *account) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *account) write(name, content string) {
	path := filepath.Join(a.home, name)
	a.must(os.MkdirAll(filepath.Dir(path), 0o700))
	a.must(os.WriteFile(path, []byte(content+"\n"), 0o600))
}

func (a *account) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(a.home, name))
	return string(content)
}

func (a *account) source(limits limits) *Source {
	s := newSource(a.Config, limits)
	a.Cleanup(s.Close)
	return s
}

func (a *account) current(s *Source) *Snapshot {
	a.Helper()
	snap, warning := s.Current(a.Context())
	if warning != "" {
		a.Fatal(warning)
	}
	return snap
}

// run returns a command's stdout and stderr, then its status unless that is 0.
func (a *account) run(args, env []string) string {
	var out bytes.Buffer
	cmd := &exec.Cmd{Path: a.Shell.Path, Args: args, Env: env, Dir: a.home, Stdout: &out, Stderr: &out}
	if err := cmd.Run(); err != nil {
		fmt.Fprintf(&out, "[%v]", err)
	}
	return out.String()
}

func (a *account) exec(snap *Snapshot, script string) string {
	return a.run(snap.Prepare(script, a.Shell.Args(script), snap.Environment(a.Env)))
}

func (a *account) expect(s *Source, script, want string) {
	a.Helper()
	if got := a.exec(a.current(s), script); got != want {
		a.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}
