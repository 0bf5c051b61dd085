package transfer

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed returns nil where the file system has no such files, or there is no /proc to name them through.
func createUnnamed(dir string) *os.File {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil
	} else if _, err := os.Stat(procPath(file)); err != nil {
		_ = file.Close()
		return nil
	}
	return file
}

func giveName(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func procPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }
