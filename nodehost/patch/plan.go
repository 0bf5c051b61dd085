package patch

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
)

// entry is one path that a patch touches: what is there, and what is to be.
type entry struct {
	name     string // as the patch spelled it
	absolute string
	path     string      // in the workspace's fileSystem
	before   fs.FileInfo // nil if nothing is there
	original string      // the content, once an update has read it
	after    *file       // nil if nothing is to be there
}

// file is a file as it goes through a patch's operations.
type file struct {
	origin  *entry // where it is on disk; nil if the patch adds it
	content string
	loaded  bool
}

// rewritten reports whether the file's content is nowhere on disk yet.
func (f *file) rewritten() bool { return f.origin == nil || f.content != f.origin.original }

// plan is the file system as the operations so far would leave it. It only reads.
type plan struct {
	ws      *workspace
	entries map[string]*entry // by absolute path
	order   []*entry
	folders map[string]bool // absolute paths that new files need as folders
	notes   []string
}

func newPlan(ws *workspace) *plan {
	return &plan{ws: ws, entries: map[string]*entry{}, folders: map[string]bool{}}
}

func (p *plan) include(op operation) error {
	if op.header == addFile {
		return p.create(op.path, &file{content: op.content, loaded: true})
	}
	// A symlink is itself deleted, but updated through.
	e, err := p.lookUp(op.path, op.header == updateFile && op.moveTo == "")
	if err != nil {
		return err
	}
	f := e.after
	switch {
	case f == nil:
		return errorf(Mismatch, "%s does not exist", op.path)
	case op.header == deleteFile:
		e.after = nil
		return nil
	case f.origin != nil && !f.origin.before.Mode().IsRegular():
		return errorf(Mismatch, "%s is a symlink, which a patch cannot move; name its target instead", op.path)
	}
	if len(op.hunks) > 0 {
		if err := p.update(op, f); err != nil {
			return err
		}
	}
	if op.moveTo == "" {
		return nil
	}
	e.after = nil
	return p.create(op.moveTo, f)
}

func (p *plan) update(op operation, f *file) error {
	if !f.loaded {
		content, err := readForUpdate(p.ws.files, f.origin)
		if err != nil {
			return err
		}
		f.origin.original, f.content, f.loaded = content, content, true
	}
	edited, notes, err := edit(op.path, f.content, op.hunks)
	if err != nil {
		return err
	}
	if edited == f.content {
		notes = []string{op.path + ": the hunks change nothing"}
	}
	p.notes = append(p.notes, notes...)
	f.content = edited
	return nil
}

func (p *plan) create(name string, f *file) error {
	e, err := p.lookUp(name, false)
	if err != nil {
		return err
	}
	if e.after != nil || p.folders[e.absolute] {
		return errorf(Mismatch, "%s already exists; update it, or delete it earlier in the patch", name)
	}
	for dir := filepath.Dir(e.absolute); !p.folders[dir]; dir = filepath.Dir(dir) {
		if p.holdsFile(dir) {
			return errorf(Mismatch, "cannot create %s: %s is not a folder", name, dir)
		}
		p.folders[dir] = true
	}
	e.after = f
	return nil
}

func (p *plan) holdsFile(absolute string) bool {
	if e := p.entries[absolute]; e != nil {
		return e.after != nil
	}
	path, ok := p.ws.local(absolute)
	if !ok {
		return false
	}
	info, err := p.ws.files.Lstat(path)
	return err == nil && !info.IsDir()
}

// lookUp returns the one entry for all names of a path. It opens nothing.
func (p *plan) lookUp(name string, follow bool) (*entry, error) {
	// A symlink only gets an entry by being deleted; anything else ends the plan.
	absolute, err := resolve(p.ws.dir, name, follow, func(path string) bool { return p.entries[path] != nil })
	if err != nil {
		return nil, err
	}
	if e := p.entries[absolute]; e != nil {
		return e, nil
	}
	path, ok := p.ws.local(absolute)
	if !ok {
		return nil, errorf(Outside, "%s leads outside the workspace %s", name, p.ws.dir)
	}
	e := &entry{name: name, absolute: absolute, path: path}
	switch info, err := p.lstat(e); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
	case err != nil:
		return nil, failure("read", name, err)
	case info.IsDir():
		return nil, errorf(Mismatch, "%s is a directory, not a file", name)
	case info.Mode().Type()&^fs.ModeSymlink != 0:
		return nil, errorf(Mismatch, "%s is a FIFO, socket or device, not a regular file", name)
	default:
		e.before, e.after = info, &file{origin: e}
	}
	p.entries[absolute], p.order = e, append(p.order, e)
	return e, nil
}

// lstat finds nothing below a path that has an entry, such as a deleted symlink to a folder.
func (p *plan) lstat(e *entry) (fs.FileInfo, error) {
	for dir := e.absolute; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p.entries[dir] != nil {
			return nil, fs.ErrNotExist
		}
	}
	return p.ws.files.Lstat(e.path)
}

// changes returns the entries that end up different, in the patch's order.
func (p *plan) changes() []*entry {
	return slices.DeleteFunc(slices.Clone(p.order), func(e *entry) bool {
		if e.after == nil {
			return e.before == nil
		}
		return e.after.origin == e && !e.after.rewritten()
	})
}
