package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	// maxData keeps a frame within gRPC's buffers of 32 KiB.
	maxData = 32_000
	// window bounds the frames that wait for a connection which reads nothing. gRPC alone would hold 4 MiB of them.
	window    = 16
	takeEvery = window / 4
	// halfOpenPatience ends a silent connection whose other side has finished, and may well have gone.
	halfOpenPatience = 10 * time.Minute
)

// splice copies between a stream and a connection. Its goroutines end with the stream.
type splice struct {
	stream Stream
	conn   net.Conn
	// sending is held for each Send.
	sending sync.Mutex
	// untaken has an item for each frame that the peer has not yet passed on.
	untaken chan struct{}
	arrived chan *pb.TunnelFrame
	// ended is closed when the stream has nothing more.
	ended chan struct{}
	// delivered says that the connection has been given all up to the peer's eof.
	delivered atomic.Bool
}

func newSplice(stream Stream, conn net.Conn) *splice {
	return &splice{stream: stream, conn: conn, untaken: make(chan struct{}, window), arrived: make(chan *pb.TunnelFrame, window+1), ended: make(chan struct{})}
}

// run closes the connection when it is through, and reports whether all of the peer's data reached it.
func (s *splice) run(ctx context.Context) bool {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	written, read := make(chan struct{}), make(chan struct{})
	start := func(work func(context.Context) error, done chan struct{}) {
		defer close(done)
		if work(ctx) != nil {
			abort()
		}
	}
	go start(s.receive, s.ended)
	go func() { defer close(written); s.write() }()
	go start(s.read, read)
	select {
	case <-written:
	case <-ctx.Done():
	}
	select {
	case <-read:
	case <-s.ended:
	case <-ctx.Done():
	}
	// A cut must not pass for the end of the data.
	if tcp, ok := s.conn.(interface{ SetLinger(int) error }); ok && !s.delivered.Load() {
		_ = tcp.SetLinger(0)
	}
	_ = s.conn.Close()
	return ctx.Err() == nil && s.delivered.Load()
}

// send leaves it to receive to notice a broken stream.
func (s *splice) send(frame *pb.TunnelFrame) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(frame)
}

var errOverrun = errors.New("the peer sent more than it may")

// receive never waits for the connection, so that it notices the stream's end at once.
func (s *splice) receive(context.Context) error {
	defer close(s.arrived)
	for {
		frame, err := s.stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(frame.Data) > maxData || int64(frame.Taken) > int64(len(s.untaken)):
			return errOverrun
		}
		for range frame.Taken {
			<-s.untaken
		}
		if len(frame.Data) > 0 || frame.Eof {
			select {
			case s.arrived <- &pb.TunnelFrame{Data: frame.Data, Eof: frame.Eof}:
			default:
				return errOverrun
			}
		}
	}
}

// write has no error of its own: a connection that takes no more may still have an answer to read.
func (s *splice) write() {
	taken := uint32(0)
	for frame := range s.arrived {
		if len(frame.Data) > 0 {
			if _, err := s.conn.Write(frame.Data); err != nil {
				break
			} else if taken++; taken == takeEvery {
				s.send(&pb.TunnelFrame{Taken: taken})
				taken = 0
			}
		}
		if frame.Eof {
			s.closeWrite()
			break
		}
	}
}

func (s *splice) closeWrite() {
	s.delivered.Store(true)
	if tcp, ok := s.conn.(interface{ CloseWrite() error }); ok {
		_, _ = tcp.CloseWrite(), s.conn.SetReadDeadline(time.Now().Add(halfOpenPatience))
	} else {
		_ = s.conn.Close()
	}
}

func (s *splice) read(ctx context.Context) error {
	for buffer := make([]byte, maxData); ; {
		if s.delivered.Load() {
			_ = s.conn.SetReadDeadline(time.Now().Add(halfOpenPatience))
		}
		size, err := s.conn.Read(buffer)
		if size > 0 {
			select {
			case s.untaken <- struct{}{}:
				s.send(&pb.TunnelFrame{Data: buffer[:size]})
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if errors.Is(err, io.EOF) {
			s.send(&pb.TunnelFrame{Eof: true})
			return nil
		} else if err != nil {
			return err
		}
	}
}
