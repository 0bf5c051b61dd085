//go:build unix

package runner

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/reins/reins/services/buffers"
)

const (
	chunkSize = 256 << 10
	// maxDrain is the most that a pipe can hold. After the tree has gone, more
	// than that comes only from an outsider that was handed the descriptor.
	maxDrain = buffers.LargestPipe
)

// pump copies a command's output to a sink.
type pump struct {
	source   *os.File
	sink     func([]byte)
	draining atomic.Bool
	drained  int
	done     chan struct{}
}

// startPump takes over source, which must be non-blocking.
func startPump(source *os.File, sink func([]byte)) *pump {
	p := &pump{source: source, sink: sink, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		raw, err := source.SyscallConn()
		if err == nil && raw.Read(p.copyReady) != nil {
			// finish has ended the wait, but the pipe may still hold bytes.
			_ = raw.Control(func(fd uintptr) { p.copyReady(fd) })
		}
	}()
	return p
}

// copyReady copies what can be read without waiting, and reports whether that was the end.
func (p *pump) copyReady(fd uintptr) bool {
	// It is borrowed only while there is something to read, so an idle command holds none.
	chunk := buffers.Get(chunkSize)
	defer buffers.Put(chunk)
	for p.drained <= maxDrain {
		draining := p.draining.Load()
		size, err := syscall.Read(int(fd), chunk)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case size <= 0:
			return !errors.Is(err, syscall.EAGAIN)
		case draining:
			p.drained += size
		default:
			buffers.FitPipe(p.source, size)
		}
		p.sink(chunk[:size])
	}
	return true
}

// finish copies what was written so far, without waiting for the pipe's end.
func (p *pump) finish() {
	p.draining.Store(true)
	_ = p.source.SetReadDeadline(time.Unix(0, 1))
	<-p.done
	_ = p.source.Close()
}
