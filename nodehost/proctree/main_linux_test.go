package proctree

import (
	"bufio"
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	playRole()
	// These tests mostly wait out the grace before SIGKILL, and can do so together.
	_ = flag.Set("test.parallel", "32")
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const patience = 30 * time.Second

func eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !repeat(patience, polled(cond)) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func await(t testing.TB, what string, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
}

func running(m member) bool {
	now, ok := inspect(m.Pid)
	return ok && now.started == m.started && !now.zombie
}

func mustInspect(t testing.TB, pid int) member {
	t.Helper()
	m, ok := inspect(pid)
	if !ok {
		t.Fatalf("process %d has gone", pid)
	}
	return m
}

// launch returns a launcher that is closed with the test.
func launch(t testing.TB, containment string) *Launcher {
	t.Helper()
	l, err := NewLauncher(Options{Name: t.Name() + strconv.Itoa(os.Getpid()), NoCgroup: containment != "cgroup"})
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	if containment == "process-group" {
		check(t, l.backend.close())
		l.backend = sessionBackend{}
	} else if l.Containment() != containment {
		t.Skipf("%s containment is not usable here", containment)
	}
	return l
}

var linuxBackends = []string{"cgroup", "subreaper"}

func onBackends(t *testing.T, backends []string, test func(t *testing.T, containment string)) {
	for _, containment := range backends {
		t.Run(containment, func(t *testing.T) {
			t.Parallel()
			test(t, containment)
		})
	}
}

func shell(script string) Spec {
	return Spec{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

// output reads a pipe by lines.
type output struct{ *bufio.Reader }

func outputPipe(t testing.TB) (output, *os.File) {
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	check(t, r.SetReadDeadline(time.Now().Add(patience)))
	return output{bufio.NewReader(r)}, w
}

func (o output) line(t testing.TB) string {
	t.Helper()
	line, err := o.ReadString('\n')
	check(t, err)
	return line[:len(line)-1]
}

// rest reads until every writer has closed the pipe.
func (o output) rest(t testing.TB) string {
	t.Helper()
	rest, err := o.ReadString(0)
	if os.IsTimeout(err) {
		t.Fatalf("something still holds the pipe after %q", rest)
	}
	return rest
}

// start runs a command that is ended and released with the test.
func start(t testing.TB, l *Launcher, spec Spec) (*Tree, output) {
	t.Helper()
	out, w := outputPipe(t)
	spec.Stdout = w
	tree, err := l.Start(spec)
	check(t, w.Close())
	check(t, err)
	t.Cleanup(func() {
		tree.End(sigKill)
		tree.Release()
	})
	return tree, out
}

// run takes a command from start to release.
func run(t testing.TB, l *Launcher, spec Spec) Status {
	t.Helper()
	tree, err := l.Start(spec)
	check(t, err)
	<-tree.Gone()
	<-tree.Exited()
	tree.Release()
	return tree.Status()
}

func names(list []Process) []string {
	var names []string
	for _, p := range list {
		names = append(names, p.Name)
	}
	return names
}

func awaitMembers(t testing.TB, tree *Tree, want ...string) []member {
	t.Helper()
	var members []member
	if !repeat(patience, polled(func() bool {
		members = tree.members()
		return slices.Equal(names(processes(members)), want)
	})) {
		t.Fatalf("members are %v, want %v", processes(members), want)
	}
	return members
}
