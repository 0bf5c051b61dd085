package config

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fsnotify/fsnotify"
)

// numberFile is a File that holds an integer, and -1 when absent.
type numberFile struct {
	*File[int]
	t      *testing.T
	parses int
}

func newNumberFile(t *testing.T) *numberFile {
	f := &numberFile{t: t}
	f.File = NewFile(filepath.Join(t.TempDir(), "number"), -1, func(data []byte) (int, error) {
		f.parses++
		return strconv.Atoi(string(data))
	})
	return f
}

func (f *numberFile) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

func (f *numberFile) write(text string) { f.must(os.WriteFile(f.path, []byte(text), 0o600)) }

func (f *numberFile) holds(want int, problem bool) {
	f.t.Helper()
	if got, err := f.Load(); got != want || err != nil {
		f.t.Errorf("Load() = %d, %v; want %d", got, err, want)
	}
	if err := f.Problem(); (err != nil) != problem || problem && !strings.Contains(err.Error(), f.path) {
		f.t.Errorf("Problem() = %v; want one with the path: %v", err, problem)
	}
}

func (f *numberFile) fails() {
	f.t.Helper()
	if got, err := f.Load(); err == nil || !strings.Contains(err.Error(), f.path) {
		f.t.Errorf("Load() = %d, %v; want an error with the path", got, err)
	}
}

func TestFileLifecycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newNumberFile(t)
		start := time.Now()
		f.holds(-1, false)
		f.holds(-1, false)
		if waited := time.Since(start); waited != 0 {
			t.Errorf("waited %v for a file that never existed", waited)
		}
		f.write("")
		f.fails()
		f.write("1")
		f.holds(1, false)
		f.write("2")
		f.holds(2, false)
		f.write("broken")
		f.holds(2, true)
		f.write("2")
		f.holds(2, false)

		f.must(os.Remove(f.path))
		f.must(os.Mkdir(f.path, 0o700))
		f.holds(2, true)
		f.must(os.Remove(f.path))
		f.write("2")
		f.holds(2, false)

		f.must(os.Remove(f.path))
		f.holds(-1, false)
		if waited := time.Since(start); waited != rewriteGrace {
			t.Errorf("waited %v for a deleted file, want %v once", waited, rewriteGrace)
		}
		f.write("broken")
		f.fails() // the deleted file's last good version is gone with it
	})
}

func TestFileWaitsForAnEditorsRewrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newNumberFile(t)
		f.write("1")
		f.holds(1, false)
		f.must(os.Rename(f.path, f.path+"~"))
		time.AfterFunc(205*time.Millisecond, func() { f.write("2") })
		f.holds(2, false)
	})
}

func TestDanglingLinkIsNotAbsence(t *testing.T) {
	f := newNumberFile(t)
	if err := os.Symlink("nowhere", f.path); err != nil {
		t.Skip(err)
	}
	f.fails()
	f.path = filepath.Join(f.path, "below")
	f.fails()
}

func TestFileParsesOnceForManyReaders(t *testing.T) {
	f := newNumberFile(t)
	f.write("7")
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() { f.holds(7, false) })
	}
	readers.Wait()
	if f.parses != 1 {
		t.Errorf("parsed %d times", f.parses)
	}
}

func TestFollowSeesVersionsThatNobodyUsed(t *testing.T) {
	watcher, _ := fsnotify.NewWatcher()
	t.Run("watched", func(t *testing.T) { followEdits(t, watcher) })
	t.Run("with no watcher to spare", func(t *testing.T) { followEdits(t, nil) })
}

func followEdits(t *testing.T, watcher *fsnotify.Watcher) {
	f := newNumberFile(t)
	var latest atomic.Value
	f.OnChange(func(text []byte) { latest.Store(string(text)) })
	// The look at long intervals would hide a change that was not told.
	defer f.follow(watcher, time.Hour)()
	await := func(text string) {
		t.Helper()
		for began := time.Now(); latest.Load() != text; time.Sleep(time.Millisecond) {
			if time.Since(began) > time.Minute {
				t.Fatalf("never saw %q", text)
			}
		}
	}
	elsewhere := t.TempDir()
	replace := func(path, text string) {
		draft := filepath.Join(elsewhere, "draft")
		f.must(errors.Join(os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, path)))
	}
	f.write("1")
	await("1")
	replace(f.path, "2")
	await("2")
	target, link := filepath.Join(elsewhere, "target"), filepath.Join(elsewhere, "link")
	replace(target, "3")
	f.must(errors.Join(os.Symlink(target, link), os.Rename(link, f.path)))
	await("3")
	replace(target, "4")
	await("4")
	f.write("5")
	await("5")

	// Some editors rename the file away and write a new one.
	f.must(os.Rename(f.path, f.path+"~"))
	f.write("6")
	await("6")

	// Kubernetes swaps the link to a folder, and then removes the old one.
	data := filepath.Join(filepath.Dir(f.path), "..data")
	mount := func(text string) (folder string) {
		folder = data + text
		f.must(os.Mkdir(folder, 0o700))
		replace(filepath.Join(folder, "number"), text)
		f.must(errors.Join(os.Symlink(folder, link), os.Rename(link, data)))
		return folder
	}
	old := mount("7")
	f.must(errors.Join(os.Symlink("..data/number", link), os.Rename(link, f.path)))
	await("7")
	mount("8")
	f.must(os.RemoveAll(old))
	await("8")

	f.write("broken")
	f.holds(8, true)
}
