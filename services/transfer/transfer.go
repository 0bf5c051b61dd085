// Package transfer is both ends of a file copy: it reads a file with its digest, and puts one in place
// whole or not at all. It knows nothing of policy, or of how the bytes travel.
package transfer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Receipt describes a file that was read or written.
type Receipt struct {
	Path   string      `json:"path"`
	Size   int64       `json:"size"`
	Mode   fs.FileMode `json:"mode"`
	SHA256 string      `json:"sha256"`
}

// Open opens a regular file for reading.
func Open(path string) (*os.File, error) {
	// Checked first, since opening a device can have effects.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, failure("read", path, err)
	case info.IsDir():
		return nil, fmt.Errorf("%q is a directory, and only single files are copied: pack it with tar first", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, failure("read", path, err)
}

// Send writes the rest of a file, and describes what it wrote.
func Send(to io.Writer, file *os.File) (Receipt, error) {
	info, err := file.Stat()
	if err != nil {
		return Receipt{}, failure("read", file.Name(), err)
	}
	digest := sha256.New()
	size, err := pour(io.MultiWriter(to, digest), file)
	return Receipt{file.Name(), size, info.Mode().Perm(), hex.EncodeToString(digest.Sum(nil))}, failure("copy", file.Name(), err)
}

// pour is io.Copy in larger pieces. The wrapper hides a file's WriteTo, which would ignore the buffer.
func pour(to io.Writer, from io.Reader) (int64, error) {
	return io.CopyBuffer(to, struct{ io.Reader }{from}, make([]byte, 256<<10))
}

// Destination returns path, or the name inside it if it is a directory or is written as one.
func Destination(path, name string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return filepath.Join(path, name)
	}
	return path
}

// failure names the path that the user gave, and not a temporary one.
func failure(verb, path string, err error) error {
	if err == nil {
		return nil
	} else if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	return fmt.Errorf("can't %s %q: %w", verb, path, err)
}
