package client

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/reins/reins/services/buffers"
)

// outputLead is how much may wait for a slow writer while the connection holds.
const outputLead = 1 << 20

// monitor is a lock whose holder can wait for a condition or a context.
type monitor struct {
	mu      sync.Mutex
	changed sync.Cond
}

func (m *monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed.Broadcast()
}

// await reports whether ready, which is called under the lock, came true before ctx ended.
func (m *monitor) await(ctx context.Context, ready func() bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil && ready() {
		return true
	}
	defer context.AfterFunc(ctx, func() { m.update(func() {}) })()
	if m.changed.L == nil {
		m.changed.L = &m.mu
	}
	for ; ctx.Err() == nil; m.changed.Wait() {
		if ready() {
			return true
		}
	}
	return false
}

// outputQueue stands between a stream and its writers, so that one that is
// stuck, on a pager say, does not keep the client from rejoining a new gateway.
type outputQueue struct {
	monitor
	fail    func(error)
	pending []piece
	size    int
	// received counts all that was ever added.
	received int64
}

type piece struct {
	to   io.Writer
	data []byte
}

// add waits for room until ctx ends, and then takes the data over either way.
func (q *outputQueue) add(ctx context.Context, to io.Writer, data []byte) {
	if q.received += int64(len(data)); to == nil {
		return
	}
	q.await(ctx, func() bool { return q.size < outputLead })
	q.update(func() {
		if q.pending, q.size = append(q.pending, piece{to, data}), q.size+len(data); len(q.pending) == 1 {
			go q.write(q.pending[0])
		}
	})
}

// write runs exactly while pieces are pending.
func (q *outputQueue) write(next piece) {
	for next.to != nil {
		if file, ok := next.to.(*os.File); ok {
			buffers.FitPipe(file, len(next.data))
		}
		if _, err := next.to.Write(next.data); err != nil {
			q.fail(err)
			return
		}
		buffers.Put(next.data)
		q.update(func() {
			q.size -= len(next.data)
			if next = (piece{}); len(q.pending) > 0 {
				q.pending[0], q.pending = piece{}, q.pending[1:]
			}
			if len(q.pending) > 0 {
				next = q.pending[0]
			}
		})
	}
}

// flush waits until all is written. If ctx ends first, the rest is dropped.
func (q *outputQueue) flush(ctx context.Context) bool {
	flushed := q.await(ctx, func() bool { return len(q.pending) == 0 })
	q.update(func() { q.pending = nil })
	return flushed
}
