package output

import (
	"bytes"
	"sort"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/buffers"
)

const countedBlock = 1 << 10

// The functions of this file turn offsets and line numbers into places in the
// storage. Their caller holds the lock.

// gap returns the range of dropped bytes. With none, both ends are 0.
func (l *Log) gap() (from, to int64) {
	x := l.index
	if to = max(x.Origin, x.Total-x.Ring); x.Ring == 0 || to == x.Head {
		return 0, 0
	}
	return x.Head, to
}

// locate returns where an offset is stored, and how many bytes lie in a row from there.
func (l *Log) locate(offset int64) (at, run int64) {
	switch x := l.index; {
	case x.Ring == 0:
		return offset, x.Total - offset
	case offset < x.Head:
		return offset, x.Head - offset
	default:
		turn := (offset - x.Origin) % x.Ring
		return x.Head + turn, x.Ring - turn
	}
}

// bytesIn reads from an offset that is stored, and stops at the gap. The caller may put the result in the pool.
func (l *Log) bytesIn(from, to int64) ([]byte, error) {
	if gapFrom, gapTo := l.gap(); from < gapTo {
		to = min(to, gapFrom)
	}
	data := buffers.Get(int(max(0, to-from)))
	for rest := data; len(rest) > 0; {
		at, run := l.locate(to - int64(len(rest)))
		part := rest[:min(int64(len(rest)), run)]
		if read, err := l.storage.ReadAt(part, at); read < len(part) {
			return nil, err
		}
		rest = rest[len(part):]
	}
	return data, nil
}

// markFrom returns the index of the first mark at or after an offset.
func (l *Log) markFrom(offset int64) int {
	marks := l.index.Marks
	return sort.Search(len(marks), func(i int) bool { return marks[i].Offset >= offset })
}

// mark treats the log's start as the mark before the first, and its end as the one after the last.
func (l *Log) mark(i int) *pb.OutputIndex_Mark {
	switch {
	case i < 0:
		return &pb.OutputIndex_Mark{}
	case i >= len(l.index.Marks):
		return &pb.OutputIndex_Mark{Offset: l.index.Total, Newlines: l.index.Newlines}
	}
	return l.index.Marks[i]
}

// lineAt returns the line that a stored offset is in. It counts back from the
// next mark, since the one before may lie in the gap.
func (l *Log) lineAt(offset int64) (int64, error) {
	if offset == 0 {
		return 0, nil
	}
	next := l.mark(l.markFrom(offset))
	data, err := l.bytesIn(offset, next.Offset)
	defer buffers.Put(data)
	return next.Newlines - newlinesIn(data), err
}

// lineStart returns the offset at which a line starts, or inGap if that was dropped.
func (l *Log) lineStart(line, inGap int64) (int64, error) {
	x := l.index
	if line <= 0 {
		return 0, nil
	} else if line > x.Newlines {
		return x.Total, nil
	}
	i := sort.Search(len(x.Marks), func(i int) bool { return x.Marks[i].Newlines >= line })
	from, next := l.mark(i-1).Offset, l.mark(i)
	if gapFrom, gapTo := l.gap(); next.Offset > gapFrom {
		from = max(from, gapTo)
	}
	data, err := l.bytesIn(from, next.Offset)
	if err != nil {
		return 0, err
	}
	defer buffers.Put(data)
	back := next.Newlines - line
	// Counting is many times quicker than finding each newline.
	for rest := len(data) - countedBlock; rest >= 0; rest -= countedBlock {
		passed := newlinesIn(data[rest:])
		if passed > back {
			break
		}
		data, back = data[:rest], back-passed
	}
	for ; ; back-- {
		at := bytes.LastIndexByte(data, '\n')
		if at < 0 {
			return inGap, nil
		} else if back <= 0 {
			return from + int64(at) + 1, nil
		}
		data = data[:at]
	}
}

func (l *Log) totalLines() int64 {
	if l.index.OpenLine {
		return l.index.Newlines + 1
	}
	return l.index.Newlines
}
