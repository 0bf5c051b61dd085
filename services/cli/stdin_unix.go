//go:build unix

package cli

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// polledStdin returns stdin such that waiting for it holds no thread. That changes a mode
// which all its holders share, so it is only for a pipe or socket that is not our output too.
func polledStdin() *os.File {
	in, err := os.Stdin.Stat()
	out, _ := os.Stdout.Stat()
	errOut, _ := os.Stderr.Stat()
	if err != nil || in.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || os.SameFile(in, out) || os.SameFile(in, errOut) {
		return os.Stdin
	}
	fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.Stdin
	}
	_ = unix.SetNonblock(fd, true) // Otherwise it is read as before.
	return os.NewFile(uintptr(fd), os.Stdin.Name())
}
