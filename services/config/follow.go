package config

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// followAfter lets an editor finish writing.
	followAfter = 50 * time.Millisecond
	// followEvery is for changes that the system does not report, as on a network's disk.
	followEvery = 30 * time.Second
	// unwatchedEvery applies while the system has no watch to spare.
	unwatchedEvery = 500 * time.Millisecond
)

// Follow reads the file whenever it changes, until stop is called. Without it, the last good version is
// the last that was used, and a broken edit would undo the good ones made since.
func (f *File[T]) Follow() (stop func()) {
	// A user has few watchers. No command depends on getting one, since each reads the file itself.
	watcher, _ := fsnotify.NewWatcher()
	return f.follow(watcher, followEvery)
}

// follow takes over the watcher, which may be nil.
func (f *File[T]) follow(watcher *fsnotify.Watcher, every time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var following, relaying sync.WaitGroup
	changed := make(chan struct{}, 1)
	if watcher != nil {
		relaying.Go(func() { relayChanges(watcher, f.path, changed) })
	}
	look := func() (pause time.Duration) {
		if pause = unwatchedEvery; watcher != nil && watch(watcher, f.path) {
			pause = every
		}
		f.Refresh()
		return pause
	}
	pause := look()
	following.Go(func() {
		for ; ; pause = look() {
			select {
			case <-changed:
				time.Sleep(followAfter)
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		if following.Wait(); watcher != nil {
			_ = watcher.Close()
		}
		relaying.Wait()
	}
}

// watch reports whether changes will be told. The folder tells of a new file, and
// the file of edits behind a link, which may lead elsewhere by now.
func watch(watcher *fsnotify.Watcher, path string) bool {
	_ = watcher.Remove(path)
	if watcher.Add(filepath.Dir(path)) != nil {
		return false
	}
	err := watcher.Add(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// relayChanges returns once the watcher is closed.
func relayChanges(watcher *fsnotify.Watcher, path string, changed chan<- struct{}) {
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			} else if filepath.Base(event.Name) != filepath.Base(path) {
				continue
			}
		case <-watcher.Errors: //nolint:errcheck // Whatever the error, events may have been dropped.
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
