package runner

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipe makes only our end non-blocking, where os.Pipe would register both with the poller.
func pipe(ourEnd int) (ours, theirs *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	_, _ = unix.FcntlInt(uintptr(fds[ourEnd]), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(fds[ourEnd]), "pipe"), os.NewFile(uintptr(fds[1-ourEnd]), "pipe"), nil
}

func outputPipe() (ours, theirs *os.File, err error) { return pipe(0) }

func inputPipe() (ours, theirs *os.File, err error) { return pipe(1) }

// growPipe lets a busy writer go on while we store what it wrote. It is not
// done for all, since a user's pipes share a quota.
func growPipe(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, maxDrain) }
