// Package output keeps one run's bytes: a head and, once there is no more room,
// a ring of the latest ones. It reads them by offset and by line, the same way
// from a host's file and from the capture that the gateway stores. It knows
// nothing about text or about where storage comes from.
package output

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	// MinStorage is how much a Storage must always accept.
	MinStorage = 64 << 10
	// markEvery bounds the bytes scanned to find a line.
	markEvery = 64 << 10
	// readerLead is how far a command may run ahead of its lossless reader.
	readerLead = 8 << 20
	// maxSwitches bounds the memory spent on which stream old bytes came from.
	maxSwitches = 64 << 10
)

// Storage holds a log's bytes. A write that would grow it may stop short with
// an error; from then on the log only overwrites.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// Log is one run's output. It is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	storage  Storage
	index    *pb.OutputIndex
	complete bool
	// held says that a lossless reader still needs the bytes from consumed on, and those from confirmed on should it have to rejoin.
	held                bool
	consumed, confirmed int64
	// draining lifts readerLead, since only what is in the pipes can follow.
	draining bool
	// changed is made by the first waiter and closed by the next change.
	changed chan struct{}
}

// New returns an empty log.
func New(storage Storage) *Log {
	return &Log{storage: storage, index: &pb.OutputIndex{}}
}

// Append adds bytes. It waits only for a lossless reader.
func (l *Log) Append(data []byte, stderr bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(data) > 0 {
		room := l.room()
		if room <= 0 {
			changed := l.nextChange()
			l.mu.Unlock()
			<-changed
			l.mu.Lock()
			continue
		}
		l.noteStream(stderr)
		data = data[l.write(data[:min(int64(len(data)), room)]):]
		l.announce()
	}
}

// room is how much can be written without outrunning a lossless reader.
func (l *Log) room() int64 {
	x, room := l.index, int64(readerLead)
	if l.held && !l.draining {
		room -= x.Total - l.consumed
	}
	if l.held && x.Ring > 0 {
		room = min(room, max(l.confirmed, x.Head)+x.Ring-x.Total)
	}
	return room
}

// write stores a prefix of data and returns its length.
func (l *Log) write(data []byte) int {
	x := l.index
	if x.Ring == 0 {
		written, err := l.storage.WriteAt(data, x.Total)
		l.count(data[:written])
		if err != nil {
			l.startRing()
		}
		return written
	}
	at, run := l.locate(x.Total)
	data = data[:min(int64(len(data)), run)]
	_, err := l.storage.WriteAt(data, at)
	l.count(data)
	if err != nil {
		// What the ring holds is unknown now, so it counts as dropped.
		x.Origin = x.Total
	}
	return len(data)
}

// startRing gives the second half of the storage to the latest bytes.
func (l *Log) startRing() {
	x := l.index
	head := x.Total / 2
	newlines, _ := l.lineAt(head)
	x.Marks = slices.Insert(x.Marks, l.markFrom(head), &pb.OutputIndex_Mark{Offset: head, Newlines: newlines})
	x.Head, x.Origin, x.Ring = head, head, x.Total-head
}

func (l *Log) count(data []byte) {
	for part := range slices.Chunk(data, markEvery) {
		l.countPart(part)
	}
}

func (l *Log) countPart(data []byte) {
	x := l.index
	x.Total += int64(len(data))
	x.Newlines += newlinesIn(data)
	x.OpenLine = data[len(data)-1] != '\n'
	var marked int64
	if len(x.Marks) > 0 {
		marked = x.Marks[len(x.Marks)-1].Offset
	}
	if x.Total-marked < markEvery {
		return
	}
	x.Marks = append(x.Marks, &pb.OutputIndex_Mark{Offset: x.Total, Newlines: x.Newlines})
	if from, to := l.gap(); from < to {
		if first, last := l.markFrom(from+1), l.markFrom(to); last-first > len(x.Marks)/4 {
			x.Marks = slices.Delete(x.Marks, first, last)
		}
	}
}

func newlinesIn(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }

func (l *Log) noteStream(stderr bool) {
	x := l.index
	if stderr == (len(x.Switches)%2 == 1) {
		return
	}
	// An even number goes, so that the parity of the rest still names the stream.
	if half := maxSwitches / 2; len(x.Switches) >= maxSwitches && (!l.held || x.Switches[half] <= l.consumed) {
		x.SwitchesFrom = x.Switches[half]
		x.Switches = slices.Delete(x.Switches, 0, half)
	}
	x.Switches = append(x.Switches, x.Total)
}

// Hold says whether a lossless reader is attached.
func (l *Log) Hold(held bool) { l.update(func() { l.held = held }) }

// Drain lets the last bytes in ahead of a slow reader, so that the run can end.
func (l *Log) Drain() { l.update(func() { l.draining = true }) }

// Complete says that no more bytes will come.
func (l *Log) Complete() { l.update(func() { l.complete = true }) }

// Total returns how many bytes were appended.
func (l *Log) Total() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.Total
}

// Index returns what Open needs to read the storage again.
func (l *Log) Index() *pb.OutputIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	return proto.CloneOf(l.index)
}

func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.announce()
}

func (l *Log) nextChange() <-chan struct{} {
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

func (l *Log) announce() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}
