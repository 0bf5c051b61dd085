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
