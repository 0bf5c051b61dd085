package approvalsfile

import (
	"errors"
	"io/fs"
	"os"
)

// A new file inherits its folder's permissions, and a folder can't be synced.

func keepOwner(*os.File, fs.FileInfo) error { return nil }
func syncDir(string) error                  { return nil }
func exchange(_, _ string) error            { return errors.ErrUnsupported }

func writable(string) bool { return true }
