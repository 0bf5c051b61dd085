//go:build unix

package patch

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// nonBlocking keeps an open from hanging on a FIFO that has taken a file's place.
const nonBlocking = syscall.O_NONBLOCK

func writable(path string) bool { return !errors.Is(unix.Access(path, unix.W_OK), fs.ErrPermission) }

func hardLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

// adoptOwner gives f the owner and group of like where permitted. It returns like's mode,
// less a set-ID bit that would now name someone else.
func adoptOwner(f *os.File, like fs.FileInfo) fs.FileMode {
	stat, mode := like.Sys().(*syscall.Stat_t), like.Mode()
	if f.Chown(-1, int(stat.Gid)) != nil {
		mode &^= fs.ModeSetgid
	}
	if f.Chown(int(stat.Uid), -1) != nil {
		mode &^= fs.ModeSetuid
	}
	return mode
}
