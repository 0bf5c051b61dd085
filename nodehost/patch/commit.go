package patch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// transaction changes files by steps that can each be undone.
type transaction struct {
	files   fileSystem
	undo    []func() error
	scratch map[string]bool // temporary files to remove at the end
	folders map[string]bool // those seen to be real in this pass
}

// commit carries out a plan. All content is written before the first path changes, so a full
// disk is met while there is nothing to undo.
func commit(files fileSystem, changes []*entry) error {
	t := transaction{files: files, scratch: map[string]bool{}, folders: map[string]bool{}}
	err := t.run(changes)
	if err != nil {
		err = t.rollBack(err)
	}
	for _, path := range slices.Sorted(maps.Keys(t.scratch)) {
		_ = files.Remove(path)
	}
	return err
}

// beginPass drops what is known of folders, so that one that has been swapped is noticed.
func (t *transaction) beginPass() {
	t.files.Forget()
	clear(t.folders)
}

func (t *transaction) run(changes []*entry) error {
	t.beginPass()
	staged := map[*entry]string{}
	for _, e := range changes {
		if e.after != nil {
			var err error
			if staged[e], err = t.stage(e); err != nil {
				return failure("write", e.name, err)
			}
		}
	}
	t.beginPass()
	// Removals come first, as a new folder may take a removed file's name.
	for _, e := range changes {
		if e.after == nil {
			if err := t.remove(e); err != nil {
				return failure("remove", e.name, err)
			}
		}
	}
	for _, e := range changes {
		if e.after != nil {
			install := t.replace
			if e.before == nil {
				install = t.create
			}
			if err := install(e, staged[e]); err != nil {
				return failure("write", e.name, err)
			}
		}
	}
	return nil
}

func (t *transaction) rollBack(cause error) error {
	for _, undo := range slices.Backward(t.undo) {
		if err := undo(); err != nil {
			cause = errorf(Failed, "%v; undoing the patch also failed: %v", cause, err)
		}
	}
	return cause
}

// temporary names a scratch file in the nearest existing folder above path, so that it can be
// renamed to path.
func (t *transaction) temporary(path string) string {
	dir, _ := t.folderOf(path)
	name := filepath.Join(dir, ".reins-patch-"+rand.Text())
	t.scratch[name] = true
	return name
}

// folderOf returns the nearest real folder above path, and those missing below it, outermost first.
func (t *transaction) folderOf(path string) (existing string, missing []string) {
	existing = filepath.Dir(path)
	if existing == filepath.Dir(existing) {
		return existing, nil
	}
	if t.folders[existing] {
		return existing, nil
	}
	above, missing := t.folderOf(existing)
	if len(missing) == 0 {
		if info, err := t.files.Lstat(existing); err == nil && info.IsDir() {
			t.folders[existing] = true
			return existing, nil
		}
	}
	return above, append(missing, existing)
}

// stage puts e's future content in a temporary file.
func (t *transaction) stage(e *entry) (string, error) {
	f, name := e.after, t.temporary(e.path)
	if !f.rewritten() {
		return name, t.duplicate(f.origin, name)
	}
	var like fs.FileInfo
	if f.origin != nil {
		like = f.origin.before
	} else if e.before != nil && e.before.Mode().IsRegular() {
		like = e.before // deleting and adding is how authors rewrite a file
	}
	return name, t.write(name, like, func(w io.Writer) error {
		_, err := io.WriteString(w, f.content)
		return err
	})
}

// duplicate gives e's file a second name, or copies it where a hard link is not possible.
func (t *transaction) duplicate(e *entry, name string) error {
	if t.files.Link(e.path, name) == nil {
		return nil
	}
	return t.write(name, e.before, func(w io.Writer) error { return copyOriginal(w, t.files, e) })
}

// write creates a file with the owner and mode of like, or as the umask has it if like is nil.
func (t *transaction) write(name string, like fs.FileInfo, fill func(io.Writer) error) error {
	perm := fs.FileMode(0o666)
	if like != nil {
		perm = 0o600 // the content may be private
	}
	f, err := t.files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|nonBlocking, perm)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil && like != nil {
		err = adopt(f, like)
	}
	return cmp.Or(err, f.Close())
}

func (t *transaction) verify(e *entry) error {
	info, err := t.files.Lstat(e.path)
	if err == nil && !unchanged(e.before, info) {
		return errChanged
	}
	return err
}

func (t *transaction) remove(e *entry) error {
	if err := t.verify(e); err != nil {
		return err
	}
	backup := t.temporary(e.path)
	return t.displace(e, backup, e.path, backup)
}

func (t *transaction) replace(e *entry, staged string) error {
	if err := t.verify(e); err != nil {
		return err
	}
	backup := t.temporary(e.path)
	if err := t.duplicate(e, backup); err != nil {
		return err
	}
	if err := t.displace(e, backup, staged, e.path); err != nil {
		return err
	}
	delete(t.scratch, staged)
	return nil
}

// displace does the rename after which e's old file exists only as backup.
func (t *transaction) displace(e *entry, backup, from, to string) error {
	if err := t.files.Rename(from, to); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error {
		if err := t.files.Rename(backup, e.path); err != nil {
			delete(t.scratch, backup)
			return fmt.Errorf("the old %s is kept as %s: %w", e.name, backup, err)
		}
		return nil
	})
	return nil
}

func (t *transaction) create(e *entry, staged string) error {
	created := func(path string) { t.undo = append(t.undo, func() error { return t.files.Remove(path) }) }
	_, missing := t.folderOf(e.path)
	for _, dir := range missing {
		if err := t.files.Mkdir(dir, 0o777); err != nil {
			return err
		}
		created(dir)
	}
	// Unlike a rename, a link cannot overwrite a file that has appeared since the plan.
	if err := t.files.Link(staged, e.path); err != nil {
		if _, statErr := t.files.Lstat(e.path); !errors.Is(statErr, fs.ErrNotExist) {
			return err
		}
		if err := t.files.Rename(staged, e.path); err != nil {
			return err
		}
	}
	created(e.path)
	return nil
}
