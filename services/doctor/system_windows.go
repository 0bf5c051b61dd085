package doctor

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

// Access lists are not examined.

func mine(fs.FileInfo) bool { return true }

func exposed(fs.FileInfo) bool { return false }

func writable(string) bool { return true }

func freeSpace(path string) (free uint64, err error) {
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	return free, err
}
