package patch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// maxFileBytes bounds what one update holds in memory.
const maxFileBytes = 64 << 20

var errChanged = errors.New("something else changed it meanwhile; read it again and retry")

func unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() &&
		before.Mode() == now.Mode() && before.ModTime().Equal(now.ModTime())
}

// copyOriginal copies the file that was seen at e, and nothing that has replaced it since.
func copyOriginal(w io.Writer, files fileSystem, e *entry) error {
	f, err := files.OpenFile(e.path, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !unchanged(e.before, info) {
		return errChanged
	}
	_, err = io.CopyN(w, f, info.Size())
	return err
}

// readForUpdate refuses a file that could not be written in place. Replacing it needs only
// the folder's permission, and would get around the file's.
func readForUpdate(files fileSystem, e *entry) (string, error) {
	if e.before.Mode().Perm()&0o222 == 0 || !writable(e.absolute) {
		return "", errorf(Mismatch, "%s is read-only; make it writable first", e.name)
	}
	if e.before.Size() > maxFileBytes {
		return "", errorf(Mismatch, "%s is larger than the %d MiB that a patch can update", e.name, maxFileBytes>>20)
	}
	var content strings.Builder
	content.Grow(int(e.before.Size()))
	if err := copyOriginal(&content, files, e); err != nil {
		return "", failure("read", e.name, err)
	}
	return content.String(), nil
}
