package runner

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// pump copies a command's output to a sink.
type pump struct {
	source   *os.File
	pipe     windows.Handle
	draining atomic.Bool
	done     chan struct{}
}

// startPump takes over source, an anonymous pipe.
func startPump(source *os.File, sink func([]byte)) *pump {
	p := &pump{source: source, pipe: windows.Handle(source.Fd()), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		chunk := make([]byte, 32<<10)
		copySome := func() int {
			var size uint32
			err := windows.ReadFile(p.pipe, chunk, &size, nil)
			if size > 0 {
				sink(chunk[:size])
			} else if err != nil && !errors.Is(err, windows.ERROR_OPERATION_ABORTED) {
				return -1
			}
			return int(size)
		}
		for !p.draining.Load() {
			if copySome() < 0 {
				return
			}
		}
		// Whatever comes after these bytes is from an outsider that was handed the pipe.
		for left, size := p.buffered(), 0; left > 0 && size >= 0; left -= size {
			size = copySome()
		}
	}()
	return p
}

// buffered counts the bytes that can be read without waiting.
func (p *pump) buffered() int {
	var size uint32
	_, _, _ = peekNamedPipe.Call(uintptr(p.pipe), 0, 0, 0, uintptr(unsafe.Pointer(&size)), 0)
	return int(size)
}

// finish copies what was written so far, without waiting for the pipe's end.
func (p *pump) finish() {
	p.draining.Store(true)
	// Cancelling does nothing to a read that is only about to begin, so it is repeated.
	for !isClosed(p.done) {
		_ = windows.CancelIoEx(p.pipe, nil)
		p.awaitEnd(10 * time.Millisecond)
	}
	_ = p.source.Close()
}
