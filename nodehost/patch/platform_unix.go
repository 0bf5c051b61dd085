//go:build unix

package patch

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// nonBlocking keeps an open from hanging on a FIFO that has taken a file's place. It also
// spares os the calls that set the flag and clear it again.
const nonBlocking = syscall.O_NONBLOCK

func writable(path string) bool { return !errors.Is(unix.Access(path, unix.W_OK), fs.ErrPermission) }

func hardLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

// adopt gives f the owner and group of like where permitted, and its mode, less a set-ID bit
// that would now name someone else.
func adopt(f *os.File, like fs.FileInfo) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	have, want, mode := info.Sys().(*syscall.Stat_t), like.Sys().(*syscall.Stat_t), like.Mode()
	if have.Gid != want.Gid && f.Chown(-1, int(want.Gid)) != nil {
		mode &^= fs.ModeSetgid
	}
	if have.Uid != want.Uid && f.Chown(int(want.Uid), -1) != nil {
		mode &^= fs.ModeSetuid
	}
	return f.Chmod(mode)
}
