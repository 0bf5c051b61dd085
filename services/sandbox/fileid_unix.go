//go:build unix

package sandbox

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// FileID is the same for a file and for its mounts, under one kernel.
func FileID(path string) string {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // A start tells of a failure.
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
