package proctree

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The tests here need a host in a process of its own, which this binary plays.

const nobody = 65534

func playRole() {
	switch os.Args[0] {
	case "test-init":
		if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			panic(err)
		}
		fallthrough
	case "test-host":
		playHost(os.Args[1], os.Args[2], os.Args[3])
	case "test-careless-parent":
		playCarelessParent()
	}
}

// playHost prints its containment, starts one script, and exits with 42 on SIGUSR1.
func playHost(name, containment, script string) {
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, unix.SIGUSR1)
	l := must(NewLauncher(Options{Name: name, NoCgroup: containment != "cgroup"}))
	fmt.Println(l.Containment())
	spec := shell(script)
	spec.Stdout = os.Stdout
	must(l.Start(spec))
	go func() { // the test has gone
		_, _ = io.Copy(io.Discard, os.Stdin)
		syscall.Exit(1)
	}()
	<-quit
	syscall.Exit(42)
}

// playCarelessParent becomes a host with every signal ignored and blocked.
func playCarelessParent() {
	runtime.LockOSThread()
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, nil)
	ignore := [4]uintptr{1}
	for sig := range uintptr(64) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig+1, uintptr(unsafe.Pointer(&ignore)), 0, 8, 0, 0)
	}
	panic(syscall.Exec("/proc/self/exe", append([]string{"test-host"}, os.Args[1:]...), os.Environ()))
}

type host struct {
	*exec.Cmd
	output
	name string
}

// A setting adjusts how a host is started.
type setting func(*testing.T, *exec.Cmd)

func startHost(t *testing.T, containment, script string, settings ...setting) host {
	t.Helper()
	h := host{Cmd: exec.Command("/proc/self/exe"), name: rand.Text()}
	h.Args, h.Dir, h.Stderr = []string{"test-host", h.name, containment, script}, "/", os.Stderr
	h.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, set := range settings {
		set(t, h.Cmd)
	}
	if containment == "cgroup" {
		launch(t, containment) // skips if it is not usable
	}
	var w *os.File
	h.output, w = outputPipe(t)
	h.Stdout = w
	must(h.StdinPipe())
	if err := h.Start(); os.IsPermission(err) {
		t.Skipf("not allowed to start such a process: %v", err)
	} else {
		check(t, err)
	}
	check(t, w.Close())
	t.Cleanup(func() {
		all := descendants(h.Process.Pid)
		if h.Process.Kill() == nil {
			_ = h.Wait()
			eventually(t, "the host's processes have gone", func() bool { return !slices.ContainsFunc(all, running) })
		}
	})
	return h
}

// settle waits until the host has that many sleeps and its helpers are ready,
// and returns all the processes below it.
func (h host) settle(t *testing.T, sleeps int) (all []member) {
	t.Helper()
	eventually(t, "the host has settled", func() bool {
		all = descendants(h.Process.Pid)
		return len(named(all, "sleep")) == sleeps && len(named(all, guardianName)) == 1
	})
	return all
}

func (h host) crash(t *testing.T) {
	check(t, h.Process.Kill())
	_ = h.Wait()
}

func named(members []member, name string) []member {
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.Name != name })
}

func asNobody(t *testing.T, cmd *exec.Cmd) {
	if os.Getuid() != 0 {
		t.Skip("changing user needs root")
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
}

// ownedCgroup makes a cgroup for a host to live in.
func ownedCgroup(t *testing.T, uid int) (cgroup, setting) {
	if uid != os.Getuid() && os.Getuid() != 0 {
		t.Skip("delegating a cgroup needs root")
	}
	c := launch(t, "cgroup").backend.(*cgroupBackend).root.child("host")
	check(t, os.Mkdir(string(c), 0o755))
	check(t, os.Chown(string(c), uid, -1))
	check(t, os.Chown(c.file("cgroup.procs"), uid, -1))
	dir := must(c.open())
	t.Cleanup(func() { closeFD(dir) })
	return c, func(_ *testing.T, cmd *exec.Cmd) { cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, dir }
}

// stubborn has a process that needs SIGKILL, and one that reports SIGTERM.
const stubborn = `(trap '' TERM; exec setsid sleep 60) & trap 'echo terminated; exit' TERM; sleep 60 & wait`

func TestHostKilled(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, ask, want string
		nobody          bool
		cgroupOwner     int // -1 leaves the host in this process's cgroup
	}{
		{"cgroup", "cgroup", "cgroup", false, os.Getuid()},
		{"subreaper", "subreaper", "subreaper", false, -1},
		{"ordinary user, delegated cgroup", "cgroup", "cgroup", true, nobody},
		{"ordinary user, root's cgroup", "cgroup", "subreaper", true, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			var settings []setting
			var home cgroup
			if tc.nobody {
				settings = append(settings, asNobody)
			}
			if tc.cgroupOwner >= 0 {
				settings = append(settings, nil)
				home, settings[len(settings)-1] = ownedCgroup(t, tc.cgroupOwner)
			}
			h := startHost(t, tc.ask, stubborn, settings...)
			if got := h.line(t); got != tc.want {
				t.Fatalf("containment is %s, want %s", got, tc.want)
			}
			all := h.settle(t, 2)
			for _, helper := range append(named(all, guardianName), named(all, keeperName)...) {
				check(t, helper.signal("SIGINT", sigTerm, "SIGHUP", "SIGQUIT"))
			}
			h.crash(t)
			if got := h.rest(t); got != "terminated\n" {
				t.Errorf("output is %q, want the trap's", got)
			}
			eventually(t, "commands and helpers have gone", func() bool { return !slices.ContainsFunc(all, running) })
			if left := home.children(); left != nil {
				t.Errorf("cgroups are left: %v", left)
			}
		})
	}
}

func TestGuardianIsReplaced(t *testing.T) {
	t.Parallel()
	onBackends(t, linuxBackends, func(t *testing.T, containment string) {
		h := startHost(t, containment, `exec sleep 60`)
		all := h.settle(t, 1)
		old := named(all, guardianName)[0]
		check(t, old.signal(sigKill))
		eventually(t, "there is a new guardian", func() bool {
			return !old.exists() && len(named(descendants(h.Process.Pid), guardianName)) == 1
		})
		if !running(named(all, "sleep")[0]) {
			t.Error("the command died with the guardian")
		}
		h.crash(t)
		eventually(t, "the command has gone", func() bool { return !slices.ContainsFunc(all, running) })
	})
}

func TestSuccessorClearsUp(t *testing.T) {
	t.Parallel()
	h := startHost(t, "cgroup", stubborn)
	all := h.settle(t, 2)
	old := named(all, guardianName)[0]
	root := cgroup(strings.Split(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", old.Pid)))), "\x00")[1])
	// Held back, the old guardian does its work when the successor has a command.
	check(t, old.signal("SIGSTOP"))
	defer func() { _ = old.signal(sigCont) }()
	h.crash(t)

	l := must(NewLauncher(Options{Name: h.name}))
	t.Cleanup(func() { check(t, l.Close()) })
	if exists(root) {
		t.Errorf("%s is left", root)
	}
	tree, _ := start(t, l, shell(`exec sleep 60`))
	check(t, old.signal(sigCont))
	eventually(t, "the old host's processes have gone", func() bool { return !slices.ContainsFunc(all, running) })
	awaitMembers(t, tree, "sleep")
}

func TestNothingIsInherited(t *testing.T) {
	t.Parallel()
	careless := func(_ *testing.T, cmd *exec.Cmd) {
		cmd.Args[0], cmd.ExtraFiles = "test-careless-parent", []*os.File{os.Stderr, nil, os.Stderr}
	}
	onBackends(t, linuxBackends, func(t *testing.T, containment string) {
		h := startHost(t, containment, `exec sleep 60`, careless)
		pid := named(h.settle(t, 1), "sleep")[0].Pid
		status := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))
		for _, want := range []string{"SigBlk:\t0000000000000000\n", "SigIgn:\t0000000000000000\n"} {
			if !strings.Contains(status, want) {
				t.Errorf("want %q in:\n%s", want, status)
			}
		}
		eventually(t, "only descriptors 0 to 2 are open", func() bool {
			return slices.Equal(must(numbersIn(fmt.Sprintf("/proc/%d/fd", pid))), []int{0, 1, 2})
		})
	})
}

func TestAsInit(t *testing.T) {
	t.Parallel()
	inNamespace := func(t *testing.T, cmd *exec.Cmd) {
		if os.Getuid() != 0 {
			t.Skip("a PID namespace needs root")
		}
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWPID, unix.CLONE_NEWNS
		cmd.Args[0] = "test-init"
	}
	onBackends(t, linuxBackends, func(t *testing.T, containment string) {
		settings := []setting{inNamespace}
		if containment == "cgroup" {
			_, inCgroup := ownedCgroup(t, os.Getuid()) // the guardian dies with the namespace
			settings = append(settings, inCgroup)
		}
		h := startHost(t, containment, `(sleep 60 &); (sleep 60 &)`, settings...)
		if got := h.line(t); got != containment {
			t.Fatalf("containment is %s", got)
		}
		for _, orphan := range named(h.settle(t, 2), "sleep") {
			check(t, orphan.signal(sigKill))
			eventually(t, "the orphan is reaped", func() bool { return !orphan.exists() })
		}
		check(t, h.Process.Signal(unix.SIGUSR1))
		if _ = h.Wait(); h.ProcessState.ExitCode() != 42 {
			t.Errorf("init ended with %v, want the host's 42", h.ProcessState)
		}
	})
}
