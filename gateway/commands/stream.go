package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

const (
	// A transfer moves to a lane once a chunk reaches controlChunk.
	controlChunk = 32 << 10
	laneChunk    = 1 << 20
	// slowPiece is more than a round trip over any usual network.
	slowPiece = 500 * time.Millisecond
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
	result, err := s.forwardOutput(ctx, run, out, start)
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
	return s.sendParcel(&rpc.Parcel{Message: message}, message.GetFinished() != nil)
}

func (s *sender) sendParcel(parcel *rpc.Parcel, last bool) error {
	defer parcel.Data.Free()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = last
	return s.stream.SendMsg(parcel)
}

func (s *Service) forwardOutput(ctx context.Context, run *registry.Run, out *sender, start *pb.ExecStreamRequest_Start) (*pb.Run, error) {
	var lane *hosts.Lane
	offset, confirmed := start.OutputOffset, start.OutputOffset
	for size := int64(controlChunk); ; {
		from := offset
		if !start.ConfirmsOutput {
			confirmed = from
		}
		excerpt, record, err := run.Read(ctx, &pb.OutputQuery{Offset: from, HeadBytes: size, WaitBeyond: &from, Lossless: true, Unconfirmed: from - confirmed}, lane)
		lost := run.Record().GetOutcome().GetReason() == pb.ExitReason_EXIT_REASON_LOST
		if status.Code(err) == codes.DataLoss && lost {
			excerpt, record = &pb.Excerpt{}, run.Record()
		} else if err != nil {
			return nil, err
		}
		if len(excerpt.Spans) > 0 {
			if offset, err = sendSpan(out, excerpt, lane.Take(excerpt)); err != nil {
				return nil, err
			} else if lane == nil && offset-from == size {
				lane, size = run.Host.NewLane(ctx), laneChunk
			}
		}
		if record.Outcome != nil && offset >= excerpt.TotalBytes {
			return describe(record), nil
		} else if offset == from && confirmed < from {
			if confirmed, err = from, s.awaitReceipt(ctx, out, receipt{run.ID, from}); err != nil {
				return nil, err
			}
		}
	}
}

// sendSpan splits a span's data where it changes between stdout and stderr, frees it, and returns the offset after it.
func sendSpan(out *sender, excerpt *pb.Excerpt, data mem.BufferSlice) (int64, error) {
	defer data.Free()
	start := excerpt.Spans[0].Offset
	from, end, field, other := start, start+int64(data.Len()), rpc.StdoutField, rpc.StderrField
	if excerpt.StartsInStderr {
		field, other = other, field
	}
	for _, to := range append(excerpt.Switches, end) {
		if to < from || to > end {
			return 0, status.Error(codes.Internal, "the host sent a malformed excerpt")
		}
		part := &rpc.Parcel{Message: &pb.ExecStreamResponse{}, Field: field, Data: rpc.Slice(data, int(from-start), int(to-start))}
		if err := out.sendParcel(part, false); err != nil {
			return 0, err
		}
		from, field, other = to, other, field
	}
	return end, nil
}

// receiveStdin returns the next bytes, for the caller to free.
func receiveStdin(stream pb.ExecService_ExecStreamServer) (data mem.BufferSlice, eof bool, err error) {
	message := &pb.ExecStreamRequest{}
	parcel := &rpc.Parcel{Message: message, Wanted: []rpc.Field{rpc.StdinField}}
	switch err := stream.RecvMsg(parcel); {
	case errors.Is(err, io.EOF):
		return nil, true, nil
	case err != nil:
		return nil, false, err
	case message.GetStart() != nil || message.Message == nil && parcel.Field == nil:
		return nil, false, rpc.Invalid("only the first message may be a start")
	case len(message.GetStdin().GetData()) > 0:
		parcel.Data = mem.BufferSlice{mem.SliceBuffer(message.GetStdin().Data)}
	}
	return parcel.Data, message.GetStdin().GetEof(), nil
}

// stdinFeed passes a stream's stdin to its host.
type stdinFeed struct {
	run    *registry.Run
	lane   *hosts.Lane
	offset int64
	// piece is the most to send at once. It follows the network's speed, so that a slow one's queue stays short.
	piece int
}

func (f *stdinFeed) pass(ctx context.Context, data mem.BufferSlice, eof bool) (err error) {
	size := data.Len()
	if f.lane == nil && size >= controlChunk {
		f.lane = f.run.Host.NewLane(ctx)
	}
	for from, last := 0, false; !last && err == nil; {
		to, began := min(from+f.piece, size), time.Now()
		last = to == size
		part, input := rpc.Slice(data, from, to), &pb.Input{Offset: f.offset, Eof: eof && last, Wait: true}
		if call := (&pb.Call{RunId: f.run.ID, Operation: &pb.Call_Input{Input: input}}); f.lane != nil {
			_, err = f.lane.Carry(call, part)
		} else {
			input.Data = part.Materialize()
			_, err = f.run.Host.Call(ctx, call)
		}
		part.Free()
		if time.Since(began) > slowPiece {
			f.piece = max(f.piece/2, controlChunk)
		} else if to-from == f.piece {
			f.piece = min(f.piece*2, laneChunk)
		}
		f.offset, from = f.offset+int64(to-from), to
	}
	return err
}

func forwardStdin(ctx context.Context, run *registry.Run, out *sender, offset int64) error {
	feed := stdinFeed{run: run, offset: offset, piece: 4 * controlChunk}
	for open := true; ; {
		data, eof, err := receiveStdin(out.stream)
		if err != nil {
			return err
		}
		// Once the command has closed its stdin or gone, the rest is dropped, as by a pipe.
		if open {
			err = feed.pass(ctx, data, eof)
			open = err == nil
		}
		if data.Free(); status.Code(err) == codes.InvalidArgument {
			return err
		}
		if eof {
			return nil
		} else if open {
			if err := out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_StdinAccepted{StdinAccepted: feed.offset}}); err != nil {
				return err
			}
		}
	}
}
