package patch

import (
	"io/fs"
	"os"
	"path/filepath"
)

// beneath is the files under a root. os.Root opens every folder of a path for every call, so
// the folder last used is kept open.
type beneath struct {
	root   *os.Root
	dir    string   // the name of folder
	folder *os.Root // nil if none is open
}

// locate returns the nearest root that holds name, and the name in it.
func (b *beneath) locate(name string) (*os.Root, string) {
	dir, base := filepath.Split(name)
	if dir != b.dir {
		b.Forget()
		b.dir = dir
	}
	if dir != "" && b.folder == nil {
		// With the dot, dir must be a folder: opening a FIFO would hang.
		b.folder, _ = b.root.OpenRoot(dir + ".")
	}
	if b.folder == nil {
		return b.root, name // which also reports why the folder could not be opened
	}
	return b.folder, base
}

func (b *beneath) Forget() {
	if b.folder != nil {
		_ = b.folder.Close()
	}
	b.folder = nil
}

func (b *beneath) Lstat(name string) (fs.FileInfo, error) {
	root, name := b.locate(name)
	return root.Lstat(name)
}

func (b *beneath) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	root, name := b.locate(name)
	return root.OpenFile(name, flag, perm)
}

func (b *beneath) Remove(name string) error {
	root, name := b.locate(name)
	return root.Remove(name)
}

func (b *beneath) Mkdir(name string, perm fs.FileMode) error { return b.root.Mkdir(name, perm) }
func (b *beneath) Link(from, to string) error                { return b.root.Link(from, to) }
func (b *beneath) Rename(from, to string) error              { return b.root.Rename(from, to) }
