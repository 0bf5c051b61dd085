//go:build unix

package approvalsfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

func keepOwner(file *os.File, like fs.FileInfo) error {
	owner := like.Sys().(*syscall.Stat_t)
	if file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		return fmt.Errorf("%w: it belongs to user %d and group %d", errReadOnly, owner.Uid, owner.Gid)
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func writable(dir string) bool {
	const mayWrite = 2
	return syscall.Access(dir, mayWrite) == nil
}
