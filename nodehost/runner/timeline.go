package runner

import (
	"sync"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	// finestGrain is about one frame of a screen.
	finestGrain = 15 * time.Millisecond
	maxMarks    = 16 << 10
)

// timeline notes when a terminal's output came and when it was resized. It never sees input.
// Once it is full, its marks move further apart.
type timeline struct {
	began time.Time

	mu    sync.Mutex
	grain time.Duration
	total int64
	marks []mark
}

// mark says when the bytes from an offset on came. Its size is 0 unless that changed.
type mark struct {
	offset     int64
	at         time.Duration
	cols, rows int32
}

func newTimeline(size *pb.TerminalSize) *timeline {
	return &timeline{began: time.Now(), grain: finestGrain, marks: []mark{{cols: size.Cols, rows: size.Rows}}}
}

func (t *timeline) wrote(size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := time.Since(t.began); at-t.marks[len(t.marks)-1].at >= t.grain {
		t.add(mark{offset: t.total, at: at})
	}
	t.total += int64(size)
}

func (t *timeline) resized(cols, rows int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(mark{t.total, time.Since(t.began), cols, rows})
}

func (t *timeline) add(next mark) {
	if t.marks = append(t.marks, next); len(t.marks) < maxMarks {
		return
	}
	for len(t.marks) > maxMarks*3/4 {
		t.grain *= 2
		kept := t.marks[:1]
		for _, m := range t.marks[1:] {
			if last := &kept[len(kept)-1]; m.at-last.at >= t.grain {
				kept = append(kept, m)
			} else if m.cols > 0 {
				last.cols, last.rows = m.cols, m.rows
			}
		}
		t.marks = kept
	}
}

// message returns nil for a nil timeline.
func (t *timeline) message() *pb.Timeline {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	message := &pb.Timeline{Total: t.total, Marks: make([]*pb.Timeline_Mark, len(t.marks))}
	for i, m := range t.marks {
		if message.Marks[i] = (&pb.Timeline_Mark{Offset: m.offset, Millis: m.at.Milliseconds()}); m.cols > 0 {
			message.Marks[i].Size = &pb.TerminalSize{Cols: m.cols, Rows: m.rows}
		}
	}
	return message
}
