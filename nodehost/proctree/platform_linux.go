package proctree

import (
	"errors"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func newBackend(opts Options) (backend, string, error) {
	// Another namespace's /proc would have us signal the wrong processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil, "", errors.New("cannot follow process trees: mount /proc for this PID namespace")
	}
	if err := stopInheritance(); err != nil {
		return nil, "", err
	}
	if !opts.NoCgroup {
		if b, err := newCgroupBackend(opts.Name); err == nil {
			return b, "cgroup", nil
		}
	}
	if !haveSubreapers() {
		return sessionBackend{}, "process-group", nil
	}
	b, err := newKeeperBackend()
	if err != nil {
		return nil, "", err
	}
	return b, "subreaper", nil
}

// haveSubreapers is false under some emulators.
func haveSubreapers() bool {
	var set int32
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&set)), 0)
	return errno == 0
}

// polled turns a condition that nothing announces into a bounded wait.
func polled(done func() bool) func(time.Duration) bool {
	return func(pause time.Duration) bool {
		if done() {
			return true
		}
		time.Sleep(pause)
		return done()
	}
}
