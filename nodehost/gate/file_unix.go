//go:build unix

package gate

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const nonBlocking = unix.O_NONBLOCK

func fileID(path string) string {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return fmt.Sprint(stat.Dev, stat.Ino)
}

// changeTime is the one time that a file's owner can't set back.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return stat.Ctim.Nano()
}

func writableByAll(info os.FileInfo) bool { return info.Mode()&0o002 != 0 }
