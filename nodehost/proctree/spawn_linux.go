package proctree

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const descriptorDir = "/proc/self/fd"

// stopIgnoringSignals leaves no signal set to SIG_IGN. A host under nohup
// still survives SIGHUP. From here on, signal.Notify hears no SIGCHLD.
func stopIgnoringSignals() error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(status), "\nSigIgn:")
	mask, _, _ := strings.Cut(rest, "\n")
	// Some sandbox kernels leave the line out; then there is no way to know.
	ignored, _ := strconv.ParseUint(strings.TrimSpace(mask), 16, 64)
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		switch {
		case ignored&(1<<(sig-1)) == 0:
		case sig < 32 || sig > 34:
			shrugOff(sig)
		default:
			// Go leaves these three to the C library, and will not catch them.
			if err := dispose(sig, byDefault); err != nil {
				return err
			}
		}
	}
	// Go's handler would wake a thread at each command's end, to do nothing.
	return dispose(unix.SIGCHLD, byDefault)
}

// A disposition is SIG_DFL or SIG_IGN.
type disposition uintptr

const (
	byDefault disposition = iota
	ignore
)

// dispose tells the kernel, and not the Go runtime, what to do with a signal.
func dispose(sig syscall.Signal, how disposition) error {
	action := [8]disposition{how} // a struct sigaction
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0); errno != 0 {
		return fmt.Errorf("set the action of signal %d: %w", sig, errno)
	}
	return nil
}

// inheritsMask is whether this process started with signals blocked, which all its threads then have.
var inheritsMask = func() bool {
	var mask unix.Sigset_t
	return unix.PthreadSigmask(unix.SIG_BLOCK, nil, &mask) != nil || mask != unix.Sigset_t{}
}()

// unblockSignals holds the caller to a thread with an empty mask, which a child takes from the thread
// that forks. Nothing in a Go program relies on an inherited one.
func unblockSignals() (release func()) {
	if !inheritsMask {
		return func() {} // the first lock would cost a keeper another thread
	}
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // fails only on bad arguments
	return runtime.UnlockOSThread
}
