package transfer

import (
	"os"

	"golang.org/x/sys/unix"
)

// startFlush does not wait, and leaves any failure for Sync to report.
func startFlush(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
