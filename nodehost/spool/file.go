package spool

import (
	"container/list"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
)

var errFull = errors.New("no room for more output")

// File is the storage of one run's log.
type File struct {
	spool  *Spool
	id     string
	limits Limits
	held   atomic.Bool

	// The spool's lock guards these.
	reserved  int64
	place     *list.Element
	retiredAt time.Time

	mu     sync.Mutex
	log    *output.Log
	memory []byte
	size   int64
	suffix string
	onDisk bool
	// eager sends even small output to the disk.
	eager bool
	// handle is open only while the run writes.
	handle *os.File
}

func (f *File) path(suffix string) string { return filepath.Join(f.spool.dir, f.id+suffix) }

// Log returns the file's log. That of an earlier incarnation is opened on first use.
func (f *File) Log() (*output.Log, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.log == nil {
		index, err := f.storedIndex()
		if err != nil {
			return nil, err
		}
		size := f.size
		if index.Ring == 0 {
			size = min(size, index.Total)
		}
		if f.log, err = output.Open(f, size, index); err != nil {
			return nil, err
		}
	}
	return f.log, nil
}

func (f *File) storedIndex() (*pb.OutputIndex, error) {
	index := &pb.OutputIndex{}
	if data, err := os.ReadFile(f.path(indexSuffix)); err == nil && proto.Unmarshal(data, index) == nil && index.Total > 0 {
		return index, nil
	}
	// The host died under this run. Where a ring stood is unknown, but the head is sound.
	source, err := os.Open(f.path(f.suffix))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	sound := f.size
	if f.suffix == ringSuffix {
		sound /= 2
	}
	return output.Scan(io.LimitReader(source, sound))
}

// Hold says whether a lossless reader is attached, for which the file and its unread bytes stay.
func (f *File) Hold(held bool) {
	f.held.Store(held)
	if log, err := f.Log(); err == nil {
		log.Hold(held)
	}
}

// Persist moves the output to the disk from now on, where it outlives the host's process.
func (f *File) Persist() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.eager = true
	if f.size > 0 {
		f.spill(f.size)
	}
}

// spill moves to the disk if there is room to grow to size. On failure memory still holds it all.
func (f *File) spill(size int64) {
	if f.onDisk || f.suffix == ringSuffix || f.spool.reserve(f, max(size, output.MinStorage)) < output.MinStorage {
		return
	}
	handle, err := os.OpenFile(f.path(f.suffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	if _, err := handle.Write(f.memory); err != nil {
		_ = handle.Close()
		_ = os.Remove(handle.Name())
		return
	}
	f.handle, f.onDisk, f.memory = handle, true, nil
}

// WriteAt implements output.Storage.
func (f *File) WriteAt(data []byte, at int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := at + int64(len(data))
	if end <= f.size {
		return f.write(data, at)
	}
	if f.eager || end > output.MinStorage {
		f.spill(end)
	}
	room := int64(output.MinStorage)
	if f.onDisk {
		room = f.spool.reserve(f, end)
	}
	written, err := f.write(data[:min(end, room)-at], at)
	if err != nil && at+int64(written) < output.MinStorage && f.unspill() {
		written, _ = f.write(data[:min(end, output.MinStorage)-at], at)
	}
	f.size = at + int64(written)
	if written == len(data) {
		return written, nil
	}
	if f.onDisk && os.Rename(f.path(linearSuffix), f.path(ringSuffix)) != nil {
		return written, errFull
	}
	f.suffix = ringSuffix
	return written, errFull
}

// unspill takes a small file back into memory when the disk is full.
func (f *File) unspill() bool {
	memory := make([]byte, f.size)
	if _, err := f.handle.ReadAt(memory, 0); err != nil {
		return false
	}
	_ = f.handle.Close()
	_ = os.Remove(f.handle.Name())
	f.handle, f.onDisk, f.eager, f.memory = nil, false, false, memory
	return true
}

func (f *File) write(data []byte, at int64) (int, error) {
	if f.onDisk {
		return f.handle.WriteAt(data, at)
	}
	f.memory = append(f.memory, data[copy(f.memory[at:], data):]...)
	return len(data), nil
}

// ReadAt implements output.Storage.
func (f *File) ReadAt(data []byte, at int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case !f.onDisk:
		return copy(data, f.memory[at:]), nil
	case f.handle != nil:
		return f.handle.ReadAt(data, at)
	}
	handle, err := os.Open(f.path(f.suffix))
	if err != nil {
		return 0, err
	}
	defer handle.Close()
	return handle.ReadAt(data, at)
}

// Close ends the log. Should its index not get written, a later incarnation rebuilds it.
func (f *File) Close() {
	f.log.Complete()
	f.mu.Lock()
	handle := f.handle
	f.handle, f.eager = nil, false
	f.mu.Unlock()
	if handle != nil {
		_ = handle.Close()
		if data, err := proto.Marshal(f.log.Index()); err == nil {
			_ = os.WriteFile(f.path(indexSuffix), data, 0o600)
		}
	}
}
