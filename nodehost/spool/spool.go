// Package spool holds a host's output files within its disk limits, and finds
// them again after a restart. It does not know what is in them.
package spool

import (
	"container/list"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/services/output"
)

// A run's files are named by its id and one of these.
const (
	// linearSuffix is for a file from which nothing was dropped.
	linearSuffix = ".out"
	ringSuffix   = ".ring"
	// indexSuffix is for the index, which is written when the run ends.
	indexSuffix = ".index1"
)

// Limits bound the bytes on disk.
type Limits struct{ Run, Host int64 }

// Spool is a folder of output files.
type Spool struct {
	dir string

	mu    sync.Mutex
	files map[string]*File
	// retired lists the files that may make room for others, oldest first.
	retired list.List
	used    int64
}

// Open takes over the files in dir.
func Open(dir string) (*Spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		if suffix := filepath.Ext(entry.Name()); suffix == linearSuffix || suffix == ringSuffix {
			if info, err := entry.Info(); err == nil {
				found = append(found, info)
			}
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	s := &Spool{dir: dir, files: map[string]*File{}}
	for _, info := range found {
		suffix := filepath.Ext(info.Name())
		file := &File{spool: s, id: strings.TrimSuffix(info.Name(), suffix), suffix: suffix, onDisk: true}
		file.size, file.reserved, file.retiredAt = info.Size(), info.Size(), info.ModTime()
		file.place = s.retired.PushBack(file)
		s.files[file.id] = file
		s.used += file.reserved
	}
	return s, nil
}

// Create returns an empty file, which stays in memory while it is small.
func (s *Spool) Create(id string, limits Limits) *File {
	file := &File{spool: s, id: id, suffix: linearSuffix, limits: limits}
	file.log = output.New(file)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[id] = file
	return file
}

// Find returns a run's file, or nil.
func (s *Spool) Find(id string) *File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[id]
}

// Retire lets a finished run's file expire or make room.
func (s *Spool) Retire(file *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[file.id] == file && file.place == nil {
		file.retiredAt, file.place = time.Now(), s.retired.PushBack(file)
	}
}

// Remove deletes a finished run's file.
func (s *Spool) Remove(file *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(file)
}

// Expire deletes the files that were retired before a time.
func (s *Spool) Expire(before time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for oldest := s.retired.Front(); oldest != nil && oldest.Value.(*File).retiredAt.Before(before.Round(0)); oldest = s.retired.Front() {
		s.remove(oldest.Value.(*File))
	}
}

// Used returns the bytes that count toward the host's limit.
func (s *Spool) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *Spool) remove(file *File) {
	if s.files[file.id] != file {
		return
	}
	delete(s.files, file.id)
	if file.place != nil {
		s.retired.Remove(file.place)
	}
	s.used -= file.reserved
	if file.reserved > 0 {
		for _, suffix := range []string{indexSuffix, linearSuffix, ringSuffix} {
			_ = os.Remove(file.path(suffix))
		}
	}
}

// reserve lets a file grow towards a size, and returns how large it may get.
// Finished runs make room first, except those with a lossless reader.
func (s *Spool) reserve(file *File, size int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := min(size, file.limits.Run) - file.reserved
	for place := s.retired.Front(); place != nil && s.used+wanted > file.limits.Host; {
		old := place.Value.(*File)
		if place = place.Next(); !old.held.Load() {
			s.remove(old)
		}
	}
	granted := max(0, min(wanted, file.limits.Host-s.used))
	s.used += granted
	file.reserved += granted
	return file.reserved
}
