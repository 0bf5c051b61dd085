package proctree

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var allBackends = []string{"cgroup", "subreaper", "process-group"}

func TestEnd(t *testing.T) {
	t.Parallel()
	// sleep comes last in each list, so the traps are set once it shows.
	for _, tc := range []struct {
		name, script string
		members      []string
		escapes      bool // a session alone cannot hold it
		first        string
		hasten       bool
		ending       string
		status       Status
		output       string
	}{
		{name: "one process", script: `exec sleep 60`, members: []string{"sleep"},
			ending: sigTerm, status: Status{Code: -1, Signal: sigTerm}},
		{name: "KILL first", script: `trap 'echo trapped' TERM; sleep 60`, members: []string{"sh", "sleep"}, first: sigKill,
			ending: sigKill, status: Status{Code: -1, Signal: sigKill}},
		{name: "parents first", script: `sh -c 'sleep 60; echo inner'; echo outer`, members: []string{"sh", "sh", "sleep"},
			ending: sigTerm, status: Status{Code: -1, Signal: sigTerm}},
		{name: "left running", script: `sleep 60 & exit 3`, members: []string{"sleep"},
			ending: sigTerm, status: Status{Code: 3}},
		{name: "setsid", script: `setsid sleep 60 & wait`, members: []string{"sh", "sleep"},
			ending: sigTerm, status: Status{Code: -1, Signal: sigTerm}},
		{name: "double fork", script: `(setsid sleep 60 &); exit 0`, members: []string{"sleep"}, escapes: true,
			ending: sigTerm},
		{name: "TERM ignored", script: `trap '' TERM; sleep 60; :`, members: []string{"sh", "sleep"},
			ending: sigKill, status: Status{Code: -1, Signal: sigKill}},
		{name: "hastened", script: `trap 'echo trapped' TERM; (trap '' TERM; exec sleep 60) & wait; wait`, members: []string{"sh", "sleep"}, hasten: true,
			ending: sigKill, status: Status{Code: -1, Signal: sigKill}},
		{name: "newcomer", script: `trap 'trap - TERM; sleep 60 & exit 5' TERM; sleep 60 & wait`, members: []string{"sh", "sleep"},
			ending: sigTerm, status: Status{Code: 5}},
		{name: "clean-up is left alone", script: `trap 'sleep 0.2 && echo cleaned; exit 4' TERM; sleep 60 & wait`, members: []string{"sh", "sleep"},
			ending: sigTerm, status: Status{Code: 4}, output: "cleaned\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			backends := allBackends
			if tc.escapes {
				backends = linuxBackends
			}
			onBackends(t, backends, func(t *testing.T, containment string) {
				l := launch(t, containment)
				bystander, _ := start(t, l, shell(`exec sleep 60`))
				tree, out := start(t, l, shell(tc.script))
				members := awaitMembers(t, tree, tc.members...)
				if isClosed(tree.Gone()) {
					t.Fatal("gone while it has members")
				}

				ended := make(chan Ending, 1)
				go func() { ended <- tree.End(cmp.Or(tc.first, sigTerm)) }()
				if tc.hasten {
					out.line(t)
					check(t, tree.Signal(sigKill))
				}
				if e := <-ended; e.Signal != tc.ending || e.Survivors != nil {
					t.Errorf("ending is %+v, want %s and no survivors", e, tc.ending)
				}
				if !isClosed(tree.Gone()) || tree.Status() != tc.status {
					t.Errorf("gone is %v with %+v, want %+v", isClosed(tree.Gone()), tree.Status(), tc.status)
				}
				if got := out.rest(t); got != tc.output {
					t.Errorf("output is %q, want %q", got, tc.output)
				}
				for _, m := range members {
					eventually(t, m.Name+" is dead", func() bool { return !running(m) })
				}
				awaitMembers(t, bystander, "sleep")
			})
		})
	}
}

func TestTree(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *Launcher){
		"statuses":     testStatuses,
		"start errors": testStartErrors,
		"strings":      testStrings,
		"terminal":     testTerminal,
		"signal":       testSignal,
		"stopped":      testStopped,
		"gone later":   testGoneLater,
		"after a kill": testAfterKill,
		"many at once": testManyAtOnce,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBackends(t, allBackends, func(t *testing.T, containment string) { test(t, launch(t, containment)) })
		})
	}
}

func testStatuses(t *testing.T, l *Launcher) {
	for script, want := range map[string]Status{
		`exit 0`:        {},
		`exit 137`:      {Code: 137},
		`kill -USR1 $$`: {Code: -1, Signal: "SIGUSR1"},
		`kill -40 $$`:   {Code: -1, Signal: "SIG40"},
	} {
		tree, _ := start(t, l, shell(script))
		await(t, "the exit", tree.Exited())
		if !isClosed(tree.Gone()) || tree.Status() != want {
			t.Errorf("%s: gone is %v with %+v, want %+v", script, isClosed(tree.Gone()), tree.Status(), want)
		}
		if e := tree.End(sigTerm); e.Signal != "" {
			t.Errorf("%s: ending it afterwards took %s", script, e.Signal)
		}
	}
}

func testStartErrors(t *testing.T, l *Launcher) {
	closed := must(os.Open(os.DevNull))
	check(t, closed.Close())
	for _, tc := range []struct {
		spec Spec
		want syscall.Errno
	}{
		{Spec{Path: "/no/such/program"}, unix.ENOENT},
		{Spec{Path: "/bin/sh", Dir: "/no/such/directory"}, unix.ENOENT},
		{Spec{Path: "/etc/passwd"}, unix.EACCES},
		{shell(strings.Repeat(":", 200<<10)), unix.E2BIG},
		{shell("a\x00b"), unix.EINVAL},
		{Spec{Path: "/bin/sh", Terminal: true}, unix.ENOTTY},
		{Spec{Path: "/bin/sh", Stdout: closed}, unix.EBADF},
	} {
		if _, err := l.Start(tc.spec); !errors.Is(err, tc.want) {
			t.Errorf("got %v, want %v", err, tc.want)
		}
	}
	if got := run(t, l, shell(`exit 7`)); got.Code != 7 {
		t.Errorf("the next command ended with %+v", got)
	}
}

func testStrings(t *testing.T, l *Launcher) {
	dir := t.TempDir() + "/\xff dir"
	check(t, os.Mkdir(dir, 0o700))
	spec := shell(`printf '%s|' "$PWD" "$V" "${GOMAXPROCS-none}" "$@"`)
	spec.Dir, spec.Env = dir, []string{"V=\xfe\n="}
	args := []string{"", "\x80"}
	for range 15 {
		args = append(args, strings.Repeat("x", 120<<10))
	}
	spec.Args = append(append(spec.Args, "sh"), args...)
	_, out := start(t, l, spec)
	if got, want := out.rest(t), dir+"|\xfe\n=|none|"+strings.Join(args, "|")+"|"; got != want {
		t.Errorf("got %d bytes, %.200q; want %d bytes, %.200q", len(got), got, len(want), want)
	}
}

func testTerminal(t *testing.T, l *Launcher) {
	master := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer func() { _ = master.Close() }()
	check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number := must(unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN))
	spec := shell(`exec sleep 60`)
	spec.Stdin, spec.Terminal = must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)), true
	tree, _ := start(t, l, spec)
	check(t, spec.Stdin.Close())
	if m := awaitMembers(t, tree, "sleep")[0]; m.Pid != tree.Pid() || m.session != m.Pid {
		t.Errorf("%+v does not lead session %d", m, tree.Pid())
	}
	must(master.WriteString("\x03"))
	await(t, "Ctrl-C to work", tree.Exited())
	if got := tree.Status(); got.Signal != "SIGINT" {
		t.Errorf("ended with %+v", got)
	}
}

func testSignal(t *testing.T, l *Launcher) {
	tree, _ := start(t, l, shell(`sleep 60; :`))
	awaitMembers(t, tree, "sh", "sleep")
	if tree.Signal("SIGNOPE") == nil {
		t.Error("an unknown signal was accepted")
	}
	check(t, tree.Signal("SIGUSR2"))
	await(t, "the whole tree to go", tree.Gone())
	if got := tree.Status(); got.Signal != "SIGUSR2" {
		t.Errorf("ended with %+v", got)
	}
	check(t, tree.Signal("SIGUSR2"))
}

func testStopped(t *testing.T, l *Launcher) {
	tree, _ := start(t, l, shell(`trap 'exit 9' TERM; kill -STOP $$`))
	eventually(t, "it has stopped", func() bool {
		return strings.Contains(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", tree.Pid())))), ") T ")
	})
	if e := tree.End(sigTerm); e.Signal != sigTerm || tree.Status().Code != 9 {
		t.Errorf("got %+v and %+v, want the trap to have run", e, tree.Status())
	}
}

func testGoneLater(t *testing.T, l *Launcher) {
	r, w, err := os.Pipe()
	check(t, err)
	spec := shell(`exec 3<&0; cat <&3 & exit 2`)
	spec.Stdin = r
	tree, _ := start(t, l, spec)
	check(t, r.Close())
	await(t, "the exit", tree.Exited())
	awaitMembers(t, tree, "cat")
	if isClosed(tree.Gone()) || tree.Status().Code != 2 {
		t.Errorf("gone is %v with %+v", isClosed(tree.Gone()), tree.Status())
	}
	check(t, w.Close())
	await(t, "cat to go", tree.Gone())
}

func testAfterKill(t *testing.T, l *Launcher) {
	killed := must(l.Start(shell(`exec sleep 60`)))
	killed.End(sigKill)
	killed.Release()
	next, _ := start(t, l, shell(`exec sleep 60`))
	awaitMembers(t, next, "sleep")
	check(t, killed.Signal(sigKill)) // late, when its container may be another's
	if next.End(sigTerm); next.Status().Signal != sigTerm {
		t.Errorf("the next command ended with %+v", next.Status())
	}
}

func testManyAtOnce(t *testing.T, l *Launcher) {
	var wg sync.WaitGroup
	for code := range 8 {
		wg.Go(func() {
			for range 20 {
				tree := must(l.Start(shell(fmt.Sprint("exit ", code))))
				<-tree.Exited()
				if !isClosed(tree.Gone()) || tree.Status().Code != code {
					t.Errorf("gone is %v with %+v, want code %d", isClosed(tree.Gone()), tree.Status(), code)
				}
				tree.Release()
			}
		})
	}
	wg.Wait()
}
