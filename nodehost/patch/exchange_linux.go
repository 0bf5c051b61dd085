package patch

import (
	"os"

	"golang.org/x/sys/unix"
)

// exchange swaps two names in folder, or two absolute paths if that is nil.
func exchange(folder *os.File, a, b string) error {
	fd := unix.AT_FDCWD
	if folder != nil {
		fd = int(folder.Fd())
	}
	return unix.Renameat2(fd, a, fd, b, unix.RENAME_EXCHANGE)
}
