package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// session is one control stream, with its calls and lanes.
type session struct {
	*Link
	bulk grpc.ClientConnInterface
	// end breaks the session.
	end     context.CancelCauseFunc
	outbox  *rpc.Outbox[pb.LinkRequest]
	workers sync.WaitGroup
	// regranted tells the heartbeat that the grace has changed.
	regranted chan struct{}

	mu    sync.Mutex
	calls map[uint64]context.CancelFunc
}

func newSession(link *Link, bulk grpc.ClientConnInterface, end context.CancelCauseFunc) *session {
	return &session{
		Link: link, bulk: bulk, end: end, outbox: rpc.NewOutbox[pb.LinkRequest](),
		regranted: make(chan struct{}, 1), calls: map[uint64]context.CancelFunc{},
	}
}

func (s *session) serve(ctx context.Context, stream pb.LinkService_LinkClient) error {
	defer s.workers.Wait()
	s.runner.Attach(s.outbox)
	defer s.runner.Attach(nil)
	s.workers.Go(func() {
		// After io.EOF, Recv has the gateway's reason.
		if err := s.outbox.Deliver(ctx, stream.Send); !errors.Is(err, io.EOF) {
			s.end(err)
		}
	})
	s.workers.Go(func() {
		for {
			select {
			case <-time.After(renewEvery):
				_ = s.renew(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	s.workers.Go(func() { s.heartbeat(ctx) })
	for {
		message, err := stream.Recv()
		if err != nil {
			s.end(err)
			return context.Cause(ctx)
		}
		if ctx.Err() == nil {
			s.handle(ctx, message)
		}
	}
}

func (s *session) heartbeat(ctx context.Context) {
	for {
		beat := &pb.Heartbeat{SentAt: durationpb.New(s.lease.now())}
		s.outbox.Post(&pb.LinkRequest{Message: &pb.LinkRequest_Heartbeat{Heartbeat: beat}})
		select {
		case <-time.After(s.lease.heartbeatEvery()):
		case <-s.regranted:
		case <-ctx.Done():
			return
		}
	}
}

// handle never waits for a command, so that one run can't delay another's stop.
func (s *session) handle(ctx context.Context, message *pb.LinkResponse) {
	switch m := message.Message.(type) {
	case *pb.LinkResponse_Lease:
		s.extend(m.Lease)
	case *pb.LinkResponse_Start:
		var refusal error
		if m.Start.Incarnation != s.runner.Incarnation || m.Start.Epoch != s.epoch {
			refusal = rpc.Unavailable("the start was meant for an earlier link of %s", s.runner.Name)
		}
		s.begin(func() { s.runner.Start(m.Start, refusal) })
	case *pb.LinkResponse_Stop:
		s.runner.Stop(m.Stop)
	case *pb.LinkResponse_Answer:
		s.begin(func() { s.runner.Resolve(m.Answer) })
	case *pb.LinkResponse_Drain:
		s.end(status.Error(codes.Unavailable, "the gateway is shutting down"))
	case *pb.LinkResponse_Committed:
		for _, id := range m.Committed.RunIds {
			s.runner.Commit(id)
		}
	case *pb.LinkResponse_Reader:
		s.runner.Hold(m.Reader)
	case *pb.LinkResponse_Call:
		s.answer(ctx, m.Call)
	case *pb.LinkResponse_CancelCall:
		s.endCall(m.CancelCall)
	case *pb.LinkResponse_OpenLane:
		s.workers.Go(func() { s.serveLane(ctx, m.OpenLane) })
	case *pb.LinkResponse_Forward:
		if s.Forward != nil {
			s.workers.Go(func() { s.Forward(ctx, m.Forward) })
		}
	}
}

// begin lets a command start only under the lease. A message can wait in TCP's buffers until after
// the gateway has reported its run as lost; if the gateway still wants it, it says so on the next link.
func (s *session) begin(start func()) {
	if !s.lease.during(start) {
		s.end(status.Error(codes.Unavailable, "a start arrived after the lease had ended"))
	}
}

func (s *session) extend(granted *pb.Lease) {
	every := s.lease.heartbeatEvery()
	s.lease.renew(granted.SentAt.AsDuration(), granted.Grace.AsDuration())
	if every != s.lease.heartbeatEvery() {
		select {
		case s.regranted <- struct{}{}:
		default:
		}
	}
	s.runner.Expire(granted.OutputRetention.AsDuration())
}

func (s *session) answer(ctx context.Context, call *pb.Call) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	s.calls[call.Id] = cancel
	s.mu.Unlock()
	s.workers.Go(func() {
		defer s.endCall(call.Id)
		if reply := s.runner.Answer(ctx, call); ctx.Err() == nil {
			s.outbox.Post(&pb.LinkRequest{Message: &pb.LinkRequest_Reply{Reply: reply}})
		}
	})
}

func (s *session) endCall(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[id]; cancel != nil {
		cancel()
		delete(s.calls, id)
	}
}

// serveLane answers calls in order until the gateway ends the lane.
func (s *session) serveLane(ctx context.Context, id uint64) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The gateway can't tell that a lane's own connection has failed, but it does hear of a new link.
	failed := func(err error) {
		if rpc.IsDisconnect(err) {
			s.end(err)
		}
	}
	lane, err := pb.NewLinkServiceClient(s.bulk).Lane(ctx)
	if err != nil {
		failed(err)
		return
	}
	_ = lane.Send(&pb.LaneRequest{Message: &pb.LaneRequest_LaneId{LaneId: id}})
	// Receiving goes on during a call that waits, to notice the lane's end.
	calls := make(chan *pb.Call)
	s.workers.Go(func() {
		defer cancel()
		for {
			message := &pb.LaneResponse{}
			parcel := &rpc.Parcel{Message: message, Wanted: []rpc.Field{rpc.LaneField}}
			if err := lane.RecvMsg(parcel); err != nil || message.Call == nil {
				failed(err)
				return
			} else if input := message.Call.GetInput(); input != nil && parcel.Data != nil {
				input.Data = rpc.Join(parcel.Data)
			}
			select {
			case calls <- message.Call:
			case <-ctx.Done():
			}
		}
	})
	var pace pace
	for {
		select {
		case call := <-calls:
			if s.Remote {
				pace.limit(call.GetRead(), time.Now())
			}
			if reply := s.runner.Answer(ctx, call); ctx.Err() == nil {
				pace.sending(reply.GetExcerpt(), time.Now())
				parcel := &rpc.Parcel{Message: &pb.LaneRequest{Message: &pb.LaneRequest_Reply{Reply: reply}}}
				if spans := reply.GetExcerpt().GetSpans(); len(spans) > 0 && call.GetRead().GetLossless() {
					parcel.Field, parcel.Data, spans[0].Data = rpc.LaneField, rpc.Own(spans[0].Data), nil
				}
				_ = lane.SendMsg(parcel)
				parcel.Data.Free()
			}
		case <-ctx.Done():
			return
		}
	}
}
