//go:build unix

package transfer

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func checkWritable(path string, _ fs.FileInfo) error { return unix.Access(path, unix.W_OK) }

// keepOwner gives a file the owner and group of the one that it replaces, as far as this user may.
func keepOwner(file *os.File, replaced fs.FileInfo) {
	if replaced == nil {
		return
	}
	if stat, ok := replaced.Sys().(*syscall.Stat_t); ok && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = file.Chown(-1, int(stat.Gid))
	}
}
