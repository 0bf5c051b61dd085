package runner

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/buffers"
	"github.com/reins/reins/services/rpc"
)

const (
	// maxWriters bounds how many past inputs are remembered against a repeat.
	maxWriters = 1024
	// waitingQueue is the backlog at which a writer that can wait does.
	waitingQueue = 1 << 20
	// maxAnswers is the backlog at which a program that asks its terminal and never reads gets no more answers.
	maxAnswers = 16 << 10
)

var errStdinClosed = rpc.Conflict("the command's stdin is closed: it stays open only with background or pty, without input, and until eof")

// inlet is our end of a command's stdin.
type inlet interface {
	io.Writer
	SendEOF() error
}

// pipeInlet ends for good, whereas a terminal can be typed into again after Ctrl-D.
type pipeInlet struct{ *os.File }

func (p pipeInlet) Write(data []byte) (int, error) {
	buffers.FitPipe(p.File, len(data))
	return p.File.Write(data)
}

func (p pipeInlet) SendEOF() error { return p.Close() }

// piece is bytes for a command, or with none an EOF.
type piece struct {
	data []byte
	// pooled says that nothing else refers to them.
	pooled bool
}

// stdin queues bytes for a command, so that one that does not read blocks nobody.
type stdin struct {
	limit   int64
	feeding sync.WaitGroup

	mu    sync.Mutex
	inlet inlet
	// closed says that no more is accepted.
	closed bool
	// queue has a feeder running exactly while it is not empty.
	queue  []piece
	queued int64
	// streamed counts the bytes from the caller of ExecStream, and writers lists the others.
	streamed    int64
	streamEnded bool
	writers     []uint64
	// drained is closed when the queue next shrinks.
	drained chan struct{}
}

// open connects the inlet, and sends what the start gives.
func (s *stdin) open(inlet inlet, start *pb.Start) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inlet, s.closed = inlet, false
	s.enqueue(piece{data: start.Input}, !start.OpenStdin)
}

// accept queues the part of an input that has not been accepted before. It takes over the data of a stream.
func (s *stdin) accept(ctx context.Context, input *pb.Input) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for input.Wait && s.queued >= waitingQueue {
		if s.drained == nil {
			s.drained = make(chan struct{})
		}
		drained := s.drained
		s.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
		}
		s.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	data, streaming := input.Data, input.Writer == 0
	if streaming && input.Offset > s.streamed {
		return rpc.Invalid("stdin continues at byte %d, not %d", s.streamed, input.Offset)
	} else if streaming {
		data = data[min(s.streamed-input.Offset, int64(len(data))):]
	}
	switch {
	case slices.Contains(s.writers, input.Writer), streaming && s.streamEnded && len(data) == 0:
		return nil
	case len(data) > 0 && s.closed:
		return errStdinClosed
	case !input.Wait && s.queued+int64(len(data)) > s.limit:
		return status.Errorf(codes.ResourceExhausted,
			"the command has yet to read %d bytes, and this would pass limits.inputBytes: nothing was written", s.queued)
	case streaming:
		s.streamed, s.streamEnded = s.streamed+int64(len(data)), input.Eof
	default:
		s.writers = append(s.writers[max(0, len(s.writers)+1-maxWriters):], input.Writer)
	}
	s.enqueue(piece{data, streaming}, input.Eof)
	return nil
}

// answer queues a terminal's reply to its program.
func (s *stdin) answer(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued < maxAnswers {
		s.enqueue(piece{data: data}, false)
	}
}

func (s *stdin) enqueue(next piece, eof bool) {
	if s.closed {
		return
	}
	idle := len(s.queue) == 0
	if len(next.data) > 0 {
		s.queue, s.queued = append(s.queue, next), s.queued+int64(len(next.data))
	}
	if eof {
		s.queue = append(s.queue, piece{})
		_, s.closed = s.inlet.(pipeInlet)
	}
	if idle && len(s.queue) > 0 {
		s.feeding.Go(s.feed)
	}
}

func (s *stdin) feed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		data, pooled := s.queue[0].data, s.queue[0].pooled
		s.mu.Unlock()
		var err error
		if data == nil {
			err = s.inlet.SendEOF()
		} else if _, err = s.inlet.Write(data); pooled {
			buffers.Put(data)
		}
		s.mu.Lock()
		s.queue[0], s.queue, s.queued = piece{}, s.queue[1:], s.queued-int64(len(data))
		if err != nil {
			s.queue, s.queued, s.closed = nil, 0, true
		}
		if s.drained != nil {
			close(s.drained)
			s.drained = nil
		}
	}
}

// close drops what the command never read. The inlet's file must be closed already.
func (s *stdin) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.feeding.Wait()
}
