package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	maxFileBytes = 16 << 20

	// Some editors save by renaming the file away and writing a new one.
	rewriteGrace = 500 * time.Millisecond
	rewritePoll  = 10 * time.Millisecond
)

var errTooLarge = fmt.Errorf("larger than %d MiB", maxFileBytes>>20)

// File is an optional settings file, read afresh on every use. Comparing its bytes costs
// microseconds and, unlike a watcher or a timestamp, can't miss a change. It is safe for
// concurrent use.
type File[T any] struct {
	path   string
	absent T
	parse  func([]byte) (T, error)

	// mu is held while reading too, so that an older version never replaces a newer one.
	mu      sync.Mutex
	exists  bool   // at the last look
	parsed  bool   // data and problem belong together
	data    []byte // the last bytes parsed, good or not
	spare   []byte // to read into, since allocating costs more than reading
	problem error
	good    *T // nil until a version of the present file has parsed
	changed func([]byte)
}

// NewFile returns the file at path, without reading it. absent stands for a missing file.
func NewFile[T any](path string, absent T, parse func([]byte) (T, error)) *File[T] {
	return &File[T]{path: path, absent: absent, parse: parse, changed: func([]byte) {}}
}

// Load returns the settings in force. While the file is broken or unreadable, those are its last
// good version. If it has had none, Load fails: a broken file never means the defaults.
func (f *File[T]) Load() (T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	switch {
	case f.good != nil:
		return *f.good, nil
	case f.problem != nil:
		var none T
		return none, f.problem
	}
	return f.absent, nil
}

// Problem returns what is wrong with the file as it is now, or nil.
func (f *File[T]) Problem() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	return f.problem
}

// Stale says, without reading the file again, why the last Load gave an older version, or returns nil.
func (f *File[T]) Stale() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.problem == nil || f.good == nil {
		return nil
	}
	return fmt.Errorf("a settings file is broken, so its last good version is in force: %w", f.problem)
}

// Refresh reads the file now, so that a version just written counts as the last good one.
func (f *File[T]) Refresh() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
}

// OnChange has changed called with the file's text, now and whenever another version takes effect, before anything
// is judged by it. A missing file has no text. Changed must not use f, nor keep the text.
func (f *File[T]) OnChange(changed func(text []byte)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	if f.changed = changed; f.problem == nil {
		changed(f.data)
	}
}

func (f *File[T]) refresh() {
	data, err := readInto(f.spare, f.path)
	if f.exists {
		for end := time.Now().Add(rewriteGrace); errors.Is(err, fs.ErrNotExist) && time.Now().Before(end); {
			time.Sleep(rewritePoll)
			data, err = readInto(f.spare, f.path)
		}
	}
	existed := f.exists
	f.exists = !errors.Is(err, fs.ErrNotExist)
	switch {
	case !f.exists:
		f.parsed, f.data, f.problem, f.good = false, nil, nil, nil
		if existed {
			f.changed(nil)
		}
	case err != nil:
		f.parsed, f.problem = false, err
	case f.parsed && bytes.Equal(data, f.data):
		f.spare = data
	default:
		f.parsed, f.data, f.spare, f.problem = true, data, nil, nil
		if value, err := f.parse(data); err != nil {
			f.problem = fmt.Errorf("%s: %w", f.path, err)
		} else {
			f.good = &value
			f.changed(data)
		}
	}
}

// ReadFile reads a settings file. It returns fs.ErrNotExist only when nothing is at path, and its
// errors name the path.
func ReadFile(path string) ([]byte, error) { return readInto(nil, path) }

func readInto(spare []byte, path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if link := danglingLink(path); link != "" {
			return nil, fmt.Errorf("%s: the symbolic link %s points to nothing", path, link)
		}
		return nil, err
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // opening a pipe would block every command
		return nil, fmt.Errorf("%s: not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := bytes.NewBuffer(spare[:0])
	content.Grow(int(info.Size()) + bytes.MinRead)
	_, err = content.ReadFrom(file)
	return content.Bytes(), err
}

// danglingLink returns the broken link, if any, that is the reason why path can't be found.
func danglingLink(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			if _, err := os.Stat(path); err != nil {
				return path
			}
		}
		break
	}
	return ""
}
