package proctree

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A helper is this program re-executed with one of these as argv[0], and with
// a socket to the host as descriptor helperSocket.
const (
	guardianName = "reins-guardian"
	keeperName   = "reins-keeper"

	helperSocket = 3
)

// If this process is a guardian, a keeper or PID 1, init does that job and never returns. There may be a thousand
// keepers, and by main each would hold what all the program's packages set up. Go initialises a package as soon as its imports
// allow, in the order of names, so this one must not import the likes of net, regexp, crypto/rand or path/filepath.
func init() {
	var job func() int
	switch {
	case os.Getpid() == 1:
		syscall.Exit(runInit())
	case len(os.Args) == 1 && os.Args[0] == keeperName:
		job = runKeeper
	case len(os.Args) == 1 && os.Args[0] == guardianName:
		job = guardKeepers
	case len(os.Args) == 2 && os.Args[0] == guardianName:
		job = guardCgroup
	default:
		return
	}
	unix.CloseOnExec(helperSocket)
	// Service managers signal every process of a service. A helper goes only
	// when the host has gone, and its trees after it.
	// os/signal would cost each keeper two threads. A child gets the defaults back, as Go takes these for still caught.
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		if dispose(sig, ignore) != nil {
			syscall.Exit(1)
		}
	}
	// Or ps would say "exe". init runs on the main thread, whose name is the process's.
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&[]byte(os.Args[0] + "\x00")[0])), 0)
	// Not os.Exit: the program's exit hooks (coverage, race reports) are not a helper's.
	syscall.Exit(job())
}

// spawnHelper gives the helper its own session, out of reach of Ctrl-C, and
// none of the host's output, which it would hold open.
func spawnHelper(socket int, args ...string) (pid int, err error) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer closeFD(null)
	// This path still works after an upgrade has replaced the file.
	spec := Spec{Path: "/proc/self/exe", Args: args, Env: []string{"GOMAXPROCS=1", "GOGC=25"}}
	return spawn(spec, []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(socket)}, syscall.SysProcAttr{})
}

// awaitHangUp returns when the host has closed its end of the socket or died.
// It takes nothing from the socket.
func awaitHangUp() {
	for {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: helperSocket, Events: unix.POLLRDHUP}}, -1); n > 0 {
			return
		}
	}
}

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
