package proctree

import (
	"fmt"
	"os"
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
			if err := restoreDefault(sig); err != nil {
				return err
			}
		}
	}
	// Go's handler would wake a thread at each command's end, to do nothing.
	return restoreDefault(unix.SIGCHLD)
}

func restoreDefault(sig syscall.Signal) error {
	var byDefault [4]uint64 // a zeroed struct sigaction
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0); errno != 0 {
		return fmt.Errorf("reset signal %d: %w", sig, errno)
	}
	return nil
}

// unblockSignals empties the calling thread's mask for good: nothing in a Go
// program relies on an inherited one.
func unblockSignals() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // fails only on bad arguments
}
