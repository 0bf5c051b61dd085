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
	"github.com/reins/reins/services/rpc"
)

const (
	// maxWriters bounds how many past writes are remembered against a repeat.
	maxWriters = 64
	// waitingQueue is the backlog at which a writer that can wait does.
	waitingQueue = 1 << 20
)

var errStdinClosed = rpc.Conflict("the command's stdin is closed: it stays open only for background commands without input, until eof")

// stdin queues bytes for a command, so that one that does not read blocks nobody.
type stdin struct {
	limit   int64
	feeding sync.WaitGroup

	mu sync.Mutex
	// pipe is nil once no more can be written to it.
	pipe   io.WriteCloser
	queue  [][]byte
	queued int64
	eof    bool
	// progress starts with the caller of ExecStream, which is never forgotten.
	progress []progress
	// drained is closed when the queue next shrinks.
	drained chan struct{}
}

type progress struct {
	writer   uint64
	accepted int64
}

// openStdin returns our side of a command's stdin, and the command's.
func openStdin(start *pb.Start) (*stdin, *os.File, error) {
	s := &stdin{limit: start.InputBytes, eof: !start.OpenStdin, progress: []progress{{}}}
	if len(start.Input) == 0 && !start.OpenStdin {
		theirs, err := os.Open(os.DevNull)
		return s, theirs, err
	}
	ours, theirs, err := inputPipe()
	if err != nil {
		return nil, nil, err
	}
	s.pipe = ours
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(start.Input)
	return s, theirs, nil
}

// accept queues the part of an input that has not been accepted before.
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
	known := s.progressOf(input.Writer)
	skip := known.accepted - input.Offset
	if skip < 0 {
		return rpc.Invalid("stdin continues at byte %d, not %d", known.accepted, input.Offset)
	}
	data := input.Data[min(skip, int64(len(input.Data))):]
	switch {
	case len(data) > 0 && (s.eof || s.pipe == nil):
		return errStdinClosed
	case !input.Wait && s.queued+int64(len(data)) > s.limit:
		return status.Errorf(codes.ResourceExhausted,
			"the command has yet to read %d bytes, and this would pass limits.inputBytes: nothing was written", s.queued)
	}
	known.accepted += int64(len(data))
	s.eof = s.eof || input.Eof
	s.enqueue(data)
	return nil
}

func (s *stdin) progressOf(writer uint64) *progress {
	if i := slices.IndexFunc(s.progress, func(p progress) bool { return p.writer == writer }); i >= 0 {
		return &s.progress[i]
	}
	if len(s.progress) > maxWriters {
		s.progress = slices.Delete(s.progress, 1, 2)
	}
	s.progress = append(s.progress, progress{writer: writer})
	return &s.progress[len(s.progress)-1]
}

// enqueue runs under the lock. A feeder runs exactly while the queue has bytes.
func (s *stdin) enqueue(data []byte) {
	if len(data) > 0 {
		s.queue, s.queued = append(s.queue, data), s.queued+int64(len(data))
		if len(s.queue) == 1 {
			s.feeding.Go(s.feed)
		}
	} else if s.eof && len(s.queue) == 0 {
		s.closePipe()
	}
}

func (s *stdin) feed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		if pipe, data := s.pipe, s.queue[0]; pipe != nil {
			s.mu.Unlock()
			_, err := pipe.Write(data)
			s.mu.Lock()
			if err != nil {
				s.closePipe()
			}
		}
		s.queued -= int64(len(s.queue[0]))
		s.queue[0], s.queue = nil, s.queue[1:]
		if s.drained != nil {
			close(s.drained)
			s.drained = nil
		}
	}
	if s.eof {
		s.closePipe()
	}
}

func (s *stdin) closePipe() {
	if s.pipe != nil {
		_ = s.pipe.Close()
		s.pipe = nil
	}
}

// close drops what the command never read.
func (s *stdin) close() {
	s.mu.Lock()
	s.closePipe()
	s.mu.Unlock()
	s.feeding.Wait()
}
