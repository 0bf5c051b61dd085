package config

import (
	"context"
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
)

// Follow reads the file whenever it changes, until stop is called. Without it, the last good version is
// the last that was used, and a broken edit would undo the good ones made since.
func (f *File[T]) Follow() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	changed := make(chan struct{}, 1)
	watch := func() {}
	// A user has few watchers. No command depends on getting one, since each reads the file itself.
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		watch = func() {
			// The folder tells of a new file, and the file of edits behind a link, which may lead elsewhere by now.
			_, _, _ = watcher.Remove(f.path), watcher.Add(filepath.Dir(f.path)), watcher.Add(f.path)
		}
		following.Go(func() { relayChanges(ctx, watcher, f.path, changed) })
	}
	watch()
	f.Refresh()
	following.Go(func() {
		for {
			select {
			case <-changed:
				time.Sleep(followAfter)
			case <-time.After(followEvery):
			case <-ctx.Done():
				return
			}
			watch()
			f.Refresh()
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

// relayChanges closes the watcher when ctx ends.
func relayChanges(ctx context.Context, watcher *fsnotify.Watcher, path string, changed chan<- struct{}) {
	defer watcher.Close()
	for {
		select {
		case event := <-watcher.Events:
			if filepath.Base(event.Name) != filepath.Base(path) {
				continue
			}
		case <-watcher.Errors: // Events may have been dropped.
		case <-ctx.Done():
			return
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
