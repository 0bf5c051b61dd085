package proctree

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/cgroups"
)

// Not parallel: it counts what the whole process holds.
func TestNothingLeaks(t *testing.T) {
	for _, containment := range linuxBackends {
		t.Run(containment, func(t *testing.T) {
			_, w := outputPipe(t) // starts the poller, which has descriptors of its own
			check(t, w.Close())
			// These stay open for as long as the process lives.
			_, _ = commandVictims(), oomCounter()
			before := must(numbersIn(descriptorDir))

			l := launch(t, containment)
			run(t, l, shell(`true`))
			_, _ = l.Start(Spec{Path: "/no/such/program"})
			var trees []*Tree
			for range 4 {
				trees = append(trees, must(l.Start(shell(`setsid sleep 60 &`))))
			}
			helpers := descendants(os.Getpid())
			for i, tree := range trees {
				<-tree.Exited()
				tree.End([]string{sigTerm, sigKill}[i%2])
				tree.Release()
			}
			check(t, l.Close())

			if after := must(numbersIn(descriptorDir)); !slices.Equal(before, after) {
				t.Errorf("descriptors were %v and are %v", before, after)
			}
			if !childless() || slices.ContainsFunc(helpers, running) {
				t.Errorf("some of %v are left", processes(helpers))
			}
			if b, ok := l.backend.(*cgroupBackend); ok && exists(b.root) {
				t.Errorf("%s is left", b.root)
			}
			if _, err := l.Start(shell(`true`)); err == nil {
				t.Error("started after Close")
			}
		})
	}
}

func TestIdleTreesTakeNoThreads(t *testing.T) {
	l := launch(t, "cgroup")
	const trees = 200
	before := len(must(numbersIn("/proc/self/task")))
	for range trees {
		start(t, l, Spec{Path: "/bin/sleep", Args: []string{"sleep", "60"}})
	}
	if added := len(must(numbersIn("/proc/self/task"))) - before; added > trees/2 {
		t.Errorf("%d trees took %d threads", trees, added)
	}
}

func exists(c cgroup) bool { return unix.Access(string(c), unix.F_OK) == nil }

func cellOf(tree *Tree) cgroup { return tree.box.(*cgroupRun).path }

func TestCgroupReuse(t *testing.T) {
	t.Parallel()
	l := launch(t, "cgroup")
	for _, tc := range []struct {
		name   string
		end    func(*Tree)
		reused bool
	}{
		{"terminated", func(tree *Tree) { tree.End(sigTerm) }, true},
		{"killed", func(tree *Tree) { tree.End(sigKill) }, false},
		{"killed by another", func(tree *Tree) { cellOf(tree).kill() }, false},
		{"nested", func(tree *Tree) {
			check(t, os.MkdirAll(cellOf(tree).file("a/b"), 0o755))
			tree.End(sigTerm)
		}, false},
	} {
		tree := must(l.Start(shell(`exec sleep 60`)))
		tc.end(tree)
		await(t, tc.name, tree.Gone())
		tree.Release()
		if exists(cellOf(tree)) != tc.reused {
			t.Errorf("%s: kept is %v", tc.name, !tc.reused)
		}
	}
}

func TestCgroupMoves(t *testing.T) {
	t.Parallel()
	l := launch(t, "cgroup")
	for _, tc := range []struct {
		script, to string
	}{
		{`sleep 60 &`, "nested"},
		{`exec sleep 60`, "../outside"},
	} {
		tree, _ := start(t, l, shell(tc.script))
		pid := awaitMembers(t, tree, "sleep")[0].Pid
		to := cellOf(tree).child(tc.to)
		check(t, os.Mkdir(string(to), 0o755))
		check(t, os.WriteFile(to.file("cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
		awaitMembers(t, tree, "sleep")
		if e := tree.End(sigTerm); e.Signal != sigTerm {
			t.Errorf("moved to %s: ending is %+v", tc.to, e)
		}
	}
}

func TestLiveNamesakeIsLeftAlone(t *testing.T) {
	t.Parallel()
	tree, _ := start(t, launch(t, "cgroup"), shell(`exec sleep 60`))
	launch(t, "cgroup")
	awaitMembers(t, tree, "sleep")
}

func TestLocateCgroup(t *testing.T) {
	const v1 = "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
	mount := func(root, point string) string {
		return "46 36 0:42 " + root + " " + point + " rw shared:9 - cgroup2 cgroup2 rw\n"
	}
	for _, tc := range []struct{ name, membership, mounts, want string }{
		{"unified", "0::/user.slice/a b\n", mount("/", "/sys/fs/cgroup"), "/sys/fs/cgroup/user.slice/a b"},
		{"hybrid", "10:cpu:/x\n0::/\n", v1 + mount("/", "/sys/fs/cgroup/unified"), "/sys/fs/cgroup/unified"},
		{"subtree", "0::/pod/app\n", mount("/pod", `/my\040cg`), "/my cg/app"},
		{"another subtree", "0::/pod2\n", mount("/pod", "/cg"), ""},
		{"outside the namespace", "0::/../x\n", mount("/", "/cg"), ""},
		{"v1 only", "1:cpu:/\n", v1, ""},
	} {
		if got, err := cgroups.Locate(cgroups.Unified, tc.membership, tc.mounts); got != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%s: got %q, %v; want %q", tc.name, got, err, tc.want)
		}
	}
}

func TestKeeperKilledByItsCommand(t *testing.T) {
	t.Parallel()
	l := launch(t, "subreaper")
	bystander, _ := start(t, l, shell(`exec sleep 60`))
	runs := filepath.Join(t.TempDir(), "runs")
	tree, out := start(t, l, shell(`echo run >>`+runs+`; trap '' TERM; setsid sleep 60 & echo $!; kill -9 $PPID; wait`))
	await(t, "the exit", tree.Exited())
	_, left := inspect(must(strconv.Atoi(out.line(t))))
	if !tree.Status().Unknown || !isClosed(tree.Gone()) || left {
		t.Errorf("status %+v, gone %v, orphan left %v", tree.Status(), isClosed(tree.Gone()), left)
	}
	if got := string(must(os.ReadFile(runs))); got != "run\n" {
		t.Errorf("the command recorded %q", got)
	}
	awaitMembers(t, bystander, "sleep")
}

func TestKeeperMishaps(t *testing.T) {
	t.Parallel()
	l := launch(t, "subreaper")
	if got := run(t, l, shell(`kill -STOP $PPID; exit 3`)); got.Code != 3 {
		t.Errorf("with its keeper stopped: %+v", got)
	}
	idleKeeper := func() member {
		tree := must(l.Start(shell(`true`)))
		<-tree.Gone()
		tree.Release()
		return tree.box.(*keeper).process
	}
	first := idleKeeper()
	if second := idleKeeper(); second.Pid != first.Pid {
		t.Errorf("keeper %d was not used again", first.Pid)
	}
	check(t, first.signal(sigKill))
	eventually(t, "the keeper is dead", func() bool { return !running(first) })
	if got := run(t, l, shell(`exit 4`)); got.Code != 4 {
		t.Errorf("after an idle keeper died: %+v", got)
	}

	// The guardian's successor must be the parent of all keepers used from then on.
	old := idleKeeper()
	check(t, mustInspect(t, old.parent).signal(sigKill))
	eventually(t, "keepers come from a new guardian", func() bool { return idleKeeper().parent != old.parent })
	eventually(t, "the old keeper has gone", func() bool { return !running(old) })
}

// Kernels without /proc/PID/task/TID/children depend on the scan alone.
func TestScanFindsTheSameTree(t *testing.T) {
	t.Parallel()
	tree, _ := start(t, launch(t, "subreaper"), shell(`(setsid sleep 60 &); sleep 60; :`))
	want := awaitMembers(t, tree, "sh", "sleep", "sleep")
	childrenOf := childrenIn(processTable())
	got := living(withDescendants(childrenOf(tree.box.(*keeper).process.Pid), childrenOf))
	if !slices.EqualFunc(got, want, func(a, b member) bool { return a.Pid == b.Pid }) {
		t.Errorf("got %v, want %v", processes(got), processes(want))
	}
}

func TestReusedPidIsNotSignalled(t *testing.T) {
	t.Parallel()
	tree, _ := start(t, launch(t, "subreaper"), shell(`exec sleep 60`))
	earlier := awaitMembers(t, tree, "sleep")[0]
	earlier.started--
	check(t, earlier.signal(sigKill))
	if tree.End(sigTerm); tree.Status().Signal != sigTerm {
		t.Errorf("ended with %+v", tree.Status())
	}
}
