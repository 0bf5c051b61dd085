//go:build !unix

package patch

import (
	"io/fs"
	"os"
)

const nonBlocking = 0

func writable(string) bool { return true }

func hardLinked(fs.FileInfo) bool { return false }

func adoptOwner(_ *os.File, like fs.FileInfo) fs.FileMode { return like.Mode() }
