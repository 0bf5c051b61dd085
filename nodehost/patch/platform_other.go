//go:build !unix

package patch

import (
	"io/fs"
	"os"
)

const nonBlocking = 0

func writable(string) bool { return true }

func hardLinked(fs.FileInfo) bool { return false }

func adopt(f *os.File, like fs.FileInfo) error { return f.Chmod(like.Mode()) }
