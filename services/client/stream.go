package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"google.golang.org/grpc/connectivity"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// Stdio connects a streamed command. Without Stdin the command's is empty, and
// output without a writer is dropped.
type Stdio struct {
	// These are used by goroutines that may outlast a call by one Read, and a cancelled call by one Write.
	// As io.Writer says, a writer must not keep what it is given.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Term is the TERM of a real terminal behind Stdin and Stdout, for a command with a pty.
	Term string
	// Pending is told the run if it needs approval, and Started once it runs. Process.Kill needs its id.
	Pending, Started func(*pb.Run)
}

// Stream runs a command to its end, and passes its bytes unchanged. A slow
// writer slows the command. The end of ctx ends the command, unless it has an
// idempotency key.
func (c *Client) Stream(ctx context.Context, request *pb.ExecRequest, stdio Stdio) (*pb.Run, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &streamer{client: c, request: proto.CloneOf(request), stdio: stdio, fail: cancel, output: outputQueue{fail: cancel}}
	s.request.Envelope = resumable(s.request.Envelope)
	if stdio.Stdin != nil {
		s.stdin = &stdinBuffer{}
	}
	run, err := c.Persist(ctx, func() (*pb.Run, error) { return s.attempt(ctx) })
	if !s.output.flush(ctx) {
		c.hangUp(ctx, s.request.Envelope)
		return nil, context.Cause(ctx)
	}
	return run, err
}

// streamer is what a stream keeps from one connection to the next.
type streamer struct {
	client  *Client
	request *pb.ExecRequest
	stdio   Stdio
	stdin   *stdinBuffer
	fail    context.CancelCauseFunc
	started bool
	output  outputQueue
}

func (s *streamer) attempt(whole context.Context) (*pb.Run, error) {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(whole)
	defer cancel()
	stream, err := s.client.Exec.ExecStream(ctx)
	if err != nil {
		return nil, err
	}
	// Once the connection has gone, what is left of the stream is taken without waiting for a slow writer.
	connected, disconnected := context.WithCancel(ctx)
	sending.Go(func() {
		s.client.conn.WaitForStateChange(ctx, connectivity.Ready)
		disconnected()
	})
	start := &pb.ExecStreamRequest_Start{Exec: s.request, OutputOffset: s.output.received, Term: s.stdio.Term, ConfirmsOutput: true}
	if s.stdin != nil {
		start.Stdin, start.StdinOffset = true, s.stdin.oldest()
	}
	// Should this fail, Recv has the reason.
	_ = stream.Send(&pb.ExecStreamRequest{Message: &pb.ExecStreamRequest_Start_{Start: start}})
	for {
		response := &pb.ExecStreamResponse{}
		parcel := &rpc.Parcel{Message: response, Wanted: []rpc.Field{rpc.StdoutField, rpc.StderrField}}
		if err := stream.RecvMsg(parcel); err != nil {
			return nil, err
		} else if slices.Equal(parcel.Field, rpc.StdoutField) {
			response.Message = &pb.ExecStreamResponse_Stdout{Stdout: rpc.Join(parcel.Data)}
		} else if parcel.Field != nil {
			response.Message = &pb.ExecStreamResponse_Stderr{Stderr: rpc.Join(parcel.Data)}
		}
		switch m := response.Message.(type) {
		case *pb.ExecStreamResponse_ApprovalPending:
			if pending := s.stdio.Pending; pending != nil {
				s.stdio.Pending = nil
				pending(m.ApprovalPending)
			}
		case *pb.ExecStreamResponse_Started:
			s.begin(whole, m.Started)
			if s.stdin != nil {
				sending.Go(func() { s.stdin.send(ctx, stream, start.StdinOffset) })
			}
		case *pb.ExecStreamResponse_Stdout:
			s.output.add(connected, s.stdio.Stdout, m.Stdout)
		case *pb.ExecStreamResponse_Stderr:
			s.output.add(connected, s.stdio.Stderr, m.Stderr)
		case *pb.ExecStreamResponse_StdinAccepted:
			s.stdin.accepted(m.StdinAccepted)
		case *pb.ExecStreamResponse_ReceiptWanted:
			if _, err := s.client.Exec.ConfirmOutput(ctx, m.ReceiptWanted); err != nil {
				return nil, err
			}
		case *pb.ExecStreamResponse_Finished:
			return m.Finished, nil
		}
	}
}

// begin starts on stdin only now, so that a refused command consumes none of it.
func (s *streamer) begin(ctx context.Context, run *pb.Run) {
	if s.started {
		return
	}
	s.started = true
	if s.stdio.Started != nil {
		s.stdio.Started(run)
	}
	if s.stdin != nil {
		go func() {
			if err := s.stdin.fill(ctx, s.stdio.Stdin); err != nil {
				s.fail(fmt.Errorf("reading stdin: %w", err))
			}
		}()
	}
}
