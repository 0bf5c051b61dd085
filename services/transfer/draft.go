package transfer

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// flushEvery lets the disk work while the rest arrives, so that Commit has little to wait for.
const flushEvery = 4 << 20

// Draft is a file that is being written, and that nobody sees until Commit. It is safe for concurrent use.
type Draft struct {
	// path is as given, target is where its links lead, and temporary is beside that.
	path, target, temporary string
	replaces                fs.FileInfo

	mu   sync.Mutex
	file *os.File
	// unnamed says that the file is in no directory yet, so that even SIGKILL leaves nothing.
	unnamed bool
	size    int64
	digest  hash.Hash
	// flushed is how much is on its way to the disk.
	flushed int64
}

// Create starts a file. Like a shell's >, it writes through a link, and not over a file that is read-only.
// The caller calls Discard in the end.
func Create(path string) (d *Draft, err error) {
	d = &Draft{path: path, target: path, digest: sha256.New()}
	if _, err := os.Lstat(path); err == nil {
		if err := d.examineExisting(); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, failure("write", path, err)
	}
	// Not Dir and Join, which would take link/.. for nothing.
	dir, _ := filepath.Split(d.target)
	d.temporary = dir + ".reins-cp-" + rand.Text()
	if d.file = createUnnamed(dir + "."); d.file != nil {
		d.unnamed = true
	} else if d.file, err = os.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("can't write %q: its directory does not exist", path)
	} else if err != nil {
		return nil, failure("write", path, err)
	}
	return d, nil
}

func (d *Draft) examineExisting() (err error) {
	if d.target, err = filepath.EvalSymlinks(d.path); err != nil {
		return failure("follow the link", d.path, err)
	} else if d.replaces, err = os.Stat(d.target); err != nil {
		return failure("write", d.path, err)
	} else if !d.replaces.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file, so it is not replaced", d.path)
	}
	return failure("write", d.path, checkWritable(d.target, d.replaces))
}

func (d *Draft) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	size, err := d.file.Write(data)
	d.digest.Write(data[:size])
	if d.size += int64(size); d.size-d.flushed >= flushEvery {
		startFlush(d.file, d.flushed, d.size-d.flushed)
		d.flushed = d.size
	}
	return size, failure("write", d.path, err)
}

// Commit puts the file in place, if it has the size and digest that its sender gave.
func (d *Draft) Commit(sent Receipt) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := hex.EncodeToString(d.digest.Sum(nil)); d.size != sent.Size || got != sent.SHA256 {
		return fmt.Errorf("%q was not written: %d bytes with SHA-256 %s arrived, not %d with %.64s; if the source was changing, copy it again",
			d.path, d.size, got, sent.Size, sent.SHA256)
	}
	keepOwner(d.file, d.replaces)
	err := errors.Join(d.file.Chmod(sent.Mode.Perm()), d.file.Sync())
	if err == nil && d.unnamed {
		err = giveName(d.file, d.temporary)
	}
	if err = errors.Join(err, d.file.Close()); err == nil {
		err = os.Rename(d.temporary, d.target)
	}
	return failure("write", d.path, err)
}

// Discard removes the file, unless it was committed.
func (d *Draft) Discard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	// After a commit, both fail and do no harm.
	_, _ = d.file.Close(), os.Remove(d.temporary)
}
