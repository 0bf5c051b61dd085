package approvalsfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	errChanged  = errors.New("another program keeps changing it")
	errReadOnly = errors.New("it is read-only")
	errOpenClaw = errors.New("it is a link into OpenClaw's folder, which Reins never writes to: use a copy")
)

// replace makes next the content of path, provided that it is still old. A nil old is no file.
func replace(path string, old, next []byte) error {
	var like fs.FileInfo
	if old != nil {
		var err error
		if path, like, err = target(path); errors.Is(err, fs.ErrNotExist) {
			return errChanged
		} else if err != nil {
			return err
		}
	}
	temp, err := writeTemp(filepath.Dir(path), next, like)
	defer os.Remove(temp)
	switch {
	case err != nil:
	case old == nil:
		err = place(temp, path)
	case !holds(path, old):
		err = errChanged
	default:
		err = swapIn(temp, path, old, next)
	}
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// target follows links to the file that is to be replaced. A rename would get around its mode, so
// that is checked here.
func target(path string) (string, fs.FileInfo, error) {
	home, homeErr := filepath.EvalSymlinks(filepath.Dir(path))
	path, err := filepath.EvalSymlinks(path)
	if err := errors.Join(homeErr, err); err != nil {
		return "", nil, err
	}
	if dir := filepath.Dir(path); dir != home {
		if _, err := os.Lstat(filepath.Join(dir, "openclaw.json")); err == nil {
			return "", nil, errOpenClaw
		}
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o200 == 0 {
		err = errReadOnly
	}
	return path, info, err
}

// writeTemp makes a synced file with the owner and mode of like, or else private.
func writeTemp(dir string, data []byte, like fs.FileInfo) (string, error) {
	file, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return "", err
	}
	if _, err = file.Write(data); err == nil && like != nil {
		err = errors.Join(keepOwner(file, like), file.Chmod(like.Mode().Perm()))
	}
	return file.Name(), errors.Join(err, file.Sync(), file.Close())
}

// place puts temp where there is no file.
func place(temp, path string) error {
	if os.Link(temp, path) == nil {
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		return errChanged
	}
	return os.Rename(temp, path) // a file system without hard links
}

// swapIn exchanges the two files, so that it can see what it displaced. If that is a version which
// a person saved after the last look, it goes back.
func swapIn(temp, path string, old, next []byte) error {
	switch err := exchange(temp, path); {
	case errors.Is(err, fs.ErrNotExist):
		return errChanged
	case err != nil:
		return os.Rename(temp, path) // not every system can exchange
	case holds(temp, old):
		return nil
	}
	if exchange(temp, path) == nil && !holds(temp, next) {
		_ = exchange(temp, path) // they saved once more, and that is the newest
	}
	return errChanged
}

func holds(path string, want []byte) bool {
	data, err := os.ReadFile(path)
	return err == nil && bytes.Equal(data, want)
}
