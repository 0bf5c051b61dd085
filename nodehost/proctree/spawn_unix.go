//go:build unix

package proctree

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// stopInheritance keeps the descriptors and ignored signals that this process
// was started with from reaching its children.
func stopInheritance() error {
	fds, err := numbersIn(descriptorDir)
	if err != nil {
		return fmt.Errorf("list inherited descriptors: %w", err)
	}
	for _, fd := range fds {
		if fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return stopIgnoringSignals()
}

// numbersIn lists the entries of a directory whose names are numbers.
func numbersIn(dir string) ([]int, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(0)
	return numbers(names), err
}

func numbers(words []string) []int {
	var list []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			list = append(list, n)
		}
	}
	return list
}

// descriptors are valid while the Spec's files stay open.
func (s Spec) descriptors() []uintptr {
	return []uintptr{s.Stdin.Fd(), s.Stdout.Fd(), s.Stderr.Fd()}
}

// spawn starts a child in a new session with fds as its descriptors from 0.
// Its error is a bare syscall.Errno.
func spawn(spec Spec, fds []uintptr, sys syscall.SysProcAttr) (pid int, err error) {
	sys.Setsid, sys.Setctty = true, spec.Terminal
	if ids := spec.IDs; len(ids) > 0 {
		sys.Credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	}
	defer unblockSignals()()
	pid, err = syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Files: fds, Sys: &sys})
	runtime.KeepAlive(spec)
	return pid, err
}

// reap is wait4 that goes on after a signal.
func reap(pid, options int) (int, unix.WaitStatus, error) {
	for {
		var ws unix.WaitStatus
		got, err := unix.Wait4(pid, &ws, options, nil)
		if !errors.Is(err, unix.EINTR) {
			return got, ws, err
		}
	}
}

// reapStatus collects a child. done is false if WNOHANG found it running.
func reapStatus(pid, options int) (status Status, done bool) {
	got, ws, err := reap(pid, options)
	if err != nil {
		return unknownStatus, true
	}
	return statusOf(ws), got != 0
}
