package patch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const maxSymlinks = 40

// fileSystem is what a patch does to files.
type fileSystem interface {
	Lstat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir(name string, perm fs.FileMode) error
	Link(from, to string) error
	Rename(from, to string) error
	Remove(name string) error
	// Forget makes the next call look up its folder afresh.
	Forget()
}

// anywhere is the whole file system, by absolute paths.
type anywhere struct{}

func (anywhere) Lstat(name string) (fs.FileInfo, error)    { return os.Lstat(name) }
func (anywhere) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (anywhere) Link(from, to string) error                { return os.Link(from, to) }
func (anywhere) Rename(from, to string) error              { return os.Rename(from, to) }
func (anywhere) Remove(name string) error                  { return os.Remove(name) }
func (anywhere) Forget()                                   {}
func (anywhere) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// workspace turns a patch's paths into names in files. Its checks give the good errors; the
// os.Root is what holds if a folder is swapped for a symlink afterwards.
type workspace struct {
	dir   string // symlinks resolved
	files fileSystem
	root  *os.Root // nil unless confined
}

func openWorkspace(dir string, confined bool) (*workspace, error) {
	if !filepath.IsAbs(dir) {
		return nil, errorf(Failed, "the workspace %q is not an absolute path", dir)
	}
	resolved, err := resolve("", dir, true, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	if !confined {
		return &workspace{dir: resolved, files: anywhere{}}, nil
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, failure("open the workspace", dir, err)
	}
	return &workspace{dir: resolved, files: &beneath{root: root}, root: root}, nil
}

func (w *workspace) close() {
	if w.root != nil {
		w.files.Forget()
		_ = w.root.Close()
	}
}

// local returns the name in w.files of a resolved path, unless it is out of bounds.
func (w *workspace) local(absolute string) (string, bool) {
	if w.root == nil {
		return absolute, true
	}
	relative, err := filepath.Rel(w.dir, absolute)
	return relative, err == nil && filepath.IsLocal(relative)
}

// resolve walks name from dir and returns a path without symlinks, except in its last part
// if that is not to be followed. Unlike filepath.EvalSymlinks it accepts parts that do not
// exist yet, and ignores links that the patch has by now removed.
func resolve(dir, name string, followLast bool, removed func(string) bool) (string, error) {
	var parts []string
	push := func(path string) {
		if volume := filepath.VolumeName(path); volume != "" || strings.HasPrefix(filepath.ToSlash(path), "/") {
			dir, path = volume+string(filepath.Separator), path[len(volume):]
		}
		parts = append(strings.Split(filepath.ToSlash(path), "/"), parts...)
	}
	push(name)
	for links := 0; len(parts) > 0; {
		next := filepath.Join(dir, parts[0])
		parts = parts[1:]
		target, err := os.Readlink(next)
		if err != nil || removed(next) || len(parts) == 0 && !followLast {
			dir = next
			continue
		}
		if links++; links > maxSymlinks {
			return "", errorf(Mismatch, "%s leads through a loop of symlinks", name)
		}
		push(target)
	}
	return dir, nil
}
