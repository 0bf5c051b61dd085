package transfer

import (
	"io/fs"
	"os"
)

func checkWritable(_ string, info fs.FileInfo) error {
	if info.Mode().Perm()&0o200 == 0 {
		return fs.ErrPermission
	}
	return nil
}

// On Windows a new file takes its rights from its directory.
func keepOwner(*os.File, fs.FileInfo) {}
