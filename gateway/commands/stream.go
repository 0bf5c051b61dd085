package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

const (
	// A transfer moves to a lane once a chunk reaches controlChunk.
	controlChunk = 32 << 10
	laneChunk    = 1 << 20
)

// ExecStream runs a command as a pipe would.
func (s *Service) ExecStream(stream pb.ExecService_ExecStreamServer) error {
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if start.GetExec() == nil || start.OutputOffset < 0 || start.StdinOffset < 0 {
		return rpc.Invalid("the first message must be a start, with an exec and no negative offset")
	} else if start.Stdin && start.Exec.Input != nil {
		return rpc.Invalid("give input or stdin, not both")
	}
	c, command, err := s.check(ctx, start.Exec)
	if err = cmp.Or(err, checkName("term", start.Term)); err != nil {
		return err
	}
	run, fresh, err := s.begin(ctx, c, start.Exec, command, door{lossless: true, stdin: start.Stdin, term: start.Term})
	if err != nil {
		return err
	}
	defer run.Detach()
	ctx, done := run.TakeReader(ctx)
	defer done()
	out := &sender{stream: stream}
	started, err := announceStart(ctx, run, out)
	if err != nil {
		return err
	}
	if started && start.Stdin {
		// It ends with the stream, once this handler has returned.
		go func() {
			if err := forwardStdin(ctx, run, out, start.StdinOffset); err != nil {
				cancel(err)
			}
		}()
	}
	result, err := forwardOutput(ctx, run, out, start.OutputOffset)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if !fresh && start.Stdin && start.StdinOffset == 0 && start.Exec.Envelope.GetIdempotencyKey() != "" {
		result.Warnings = append(result.Warnings, "this key named an earlier run, which keeps the stdin that it had already been given")
	}
	if err = out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_Finished{Finished: result}}); err == nil && result.SessionId != "" {
		run.Delivered(registry.Delivery{Result: true})
	}
	return err
}

// announceStart tells the caller of an approval that the run waits for, and then of its start, if it comes to that.
func announceStart(ctx context.Context, run *registry.Run, out *sender) (started bool, err error) {
	err = run.AwaitVerdict(ctx)
	if shown := describe(run.Record()); err == nil && shown.Status == pb.RunStatus_RUN_STATUS_APPROVAL_PENDING {
		err = out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_ApprovalPending{ApprovalPending: shown}})
	}
	if err == nil {
		err = run.AwaitStart(ctx)
	}
	if record := run.Record(); err == nil && record.StartedAt != nil {
		return true, out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_Started{Started: describeStart(record)}})
	}
	return false, err
}

// sender lets the two directions share a stream.
type sender struct {
	mu     sync.Mutex
	stream pb.ExecService_ExecStreamServer
	closed bool
}

func (s *sender) send(message *pb.ExecStreamResponse) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = message.GetFinished() != nil
	return s.stream.Send(message)
}

func forwardOutput(ctx context.Context, run *registry.Run, out *sender, offset int64) (*pb.Run, error) {
	var lane *hosts.Lane
	for size := int64(controlChunk); ; {
		from := offset
		excerpt, record, err := run.Read(ctx, &pb.OutputQuery{Offset: from, HeadBytes: size, WaitBeyond: &from, Lossless: true}, lane)
		lost := run.Record().GetOutcome().GetReason() == pb.ExitReason_EXIT_REASON_LOST
		if status.Code(err) == codes.DataLoss && lost {
			excerpt, record = &pb.Excerpt{}, run.Record()
		} else if err != nil {
			return nil, err
		}
		if len(excerpt.Spans) > 0 {
			if err := sendSpan(out, excerpt); err != nil {
				return nil, err
			}
			if offset = output.SpanEnd(excerpt.Spans[0]); lane == nil && offset-from == size {
				lane, size = run.Host.NewLane(ctx), laneChunk
			}
		}
		if record.Outcome != nil && offset >= excerpt.TotalBytes {
			return describe(record), nil
		}
	}
}

// sendSpan splits a span where it changes between stdout and stderr.
func sendSpan(out *sender, excerpt *pb.Excerpt) error {
	span, stderr := excerpt.Spans[0], excerpt.StartsInStderr
	from := span.Offset
	for _, to := range append(excerpt.Switches, output.SpanEnd(span)) {
		if to < from || to > output.SpanEnd(span) {
			return status.Error(codes.Internal, "the host sent a malformed excerpt")
		}
		data := span.Data[from-span.Offset : to-span.Offset]
		message := &pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_Stdout{Stdout: data}}
		if stderr {
			message.Message = &pb.ExecStreamResponse_Stderr{Stderr: data}
		}
		if err := out.send(message); err != nil {
			return err
		}
		from, stderr = to, !stderr
	}
	return nil
}

func forwardStdin(ctx context.Context, run *registry.Run, out *sender, offset int64) error {
	ask := func(call *pb.Call) (*pb.Reply, error) { return run.Host.Call(ctx, call) }
	for onLane, open := false, true; ; {
		message, err := out.stream.Recv()
		stdin := message.GetStdin()
		switch {
		case errors.Is(err, io.EOF):
			stdin = &pb.ExecStreamRequest_Stdin{Eof: true}
		case err != nil:
			return err
		case stdin == nil:
			return rpc.Invalid("only the first message may be a start")
		}
		if !onLane && len(stdin.Data) >= controlChunk {
			ask, onLane = run.Host.NewLane(ctx).Call, true
		}
		// Once the command has closed its stdin or gone, the rest is dropped, as by a pipe.
		if open {
			input := &pb.Input{Offset: offset, Data: stdin.Data, Eof: stdin.Eof, Wait: true}
			_, err = ask(&pb.Call{RunId: run.ID, Operation: &pb.Call_Input{Input: input}})
			if open = err == nil; status.Code(err) == codes.InvalidArgument {
				return err
			}
		}
		if stdin.Eof {
			return nil
		}
		if offset += int64(len(stdin.Data)); open {
			if err := out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_StdinAccepted{StdinAccepted: offset}}); err != nil {
				return err
			}
		}
	}
}
