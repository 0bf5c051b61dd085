package hosts

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// Bounds on what a host may send, well above what a sound one does.
const (
	maxReport  = 4 << 20
	maxFacts   = 8 << 10
	maxBacklog = 50000
)

func (s *Server) hostOf(ctx context.Context) (*Host, error) {
	switch id := identity.CallerFrom(ctx).ID; {
	case id == s.Local.ID && s.Replica == nil:
		return s.Local, nil
	case id.Role == identity.Node && s.Members.Named(id.Name).GetId() == id.Name:
		return s.Node(id.Name), s.Node(id.Name).Here()
	case id.Role == identity.Sandbox && s.SandboxAlive(id.Name):
		return s.Sandbox(id.Name), s.Sandbox(id.Name).Here()
	default:
		return nil, rpc.Denied("%s is not a host of this gateway", id)
	}
}

// Link implements the control stream.
func (s *Server) Link(stream pb.LinkService_LinkServer) error {
	host, err := s.hostOf(stream.Context())
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	if hello.GetIncarnation() == "" || proto.Size(hello) > maxReport || proto.Size(hello.Facts) > maxFacts || hello.Epoch > math.MaxInt64 {
		return rpc.Invalid("the link must begin with a well-formed hello")
	}
	protocol, err := rpc.Negotiate(hello.OldestProtocol, hello.Protocol)
	if err != nil {
		return err
	}
	if s.Replica != nil && s.ctx.Err() != nil {
		return Elsewhere{host}
	} else if err := s.hold(host); err != nil {
		return err
	}
	if host != s.Local && host.ID.Role == identity.Node {
		// Two copies of one node would take the link from each other, and lose every run.
		if current := host.Link(); current != nil && current.Incarnation != hello.Incarnation {
			return rpc.Conflict("%s is connected already. If this machine is a copy of it, join with a new code; after a crash, wait half a minute", host.Name)
		}
		s.Members.Seen(host.ID.Name, hello.Facts, rpc.PeerAddress(stream.Context()))
	}
	link := s.accept(stream.Context(), host, hello, protocol)
	// Both end when this handler returns, which is the only way to unblock them.
	go func() { link.cancel(link.outbox.Deliver(link.ctx, stream.Send)) }()
	go func() { link.cancel(s.receive(link, stream)) }()
	s.publish(host)
	<-link.ctx.Done()
	link.silence.Stop()
	host.update(func() {
		if host.link == link {
			host.link = nil
		}
	})
	host.watch(s.ctx, s.observer)
	s.publish(host)
	s.Log.Info("host disconnected", "host", host.Name, "reason", context.Cause(link.ctx))
	return context.Cause(link.ctx)
}

func (s *Server) accept(ctx context.Context, host *Host, hello *pb.Hello, protocol uint32) *Link {
	link := &Link{
		Host: host, Incarnation: hello.Incarnation, Containment: hello.Containment, outbox: rpc.NewOutbox[pb.LinkResponse](),
		replies: map[uint64]chan *pb.Reply{}, lanes: map[uint64]chan *laneStream{},
	}
	link.owed = make(map[string]bool, len(hello.RunIds))
	for _, id := range hello.RunIds {
		link.owed[id] = true
	}
	link.ctx, link.cancel = context.WithCancelCause(ctx)
	lease := s.lease(nil)
	grace := lease.Grace.AsDuration()
	link.silence = time.AfterFunc(min(grace, maxSilence), func() { link.cancel(rpc.Unavailable("the link has gone silent")) })
	host.turn.Lock()
	defer host.turn.Unlock()
	host.update(func() {
		if host.link != nil {
			host.link.cancel(rpc.Conflict("a newer link of this host took over"))
		}
		host.epoch = max(host.epoch, hello.Epoch) + 1
		link.Epoch = host.epoch
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Welcome{Welcome: &pb.Welcome{Epoch: link.Epoch, Lease: lease, Protocol: protocol}}})
		host.link, host.gone, host.leaseEnd = link, false, time.Now().Add(grace)
	})
	s.Log.Info("host connected", "host", host.Name, "epoch", link.Epoch, "runs", len(hello.RunIds))
	s.observer.Connected(link, hello.RunIds)
	return link
}

func (s *Server) lease(sentAt *durationpb.Duration) *pb.Lease {
	settings := s.Settings()
	return &pb.Lease{
		SentAt: sentAt, Grace: durationpb.New(settings.Gateway.HostGrace),
		OutputRetention: durationpb.New(settings.Limits.OutputRetention),
	}
}

func (s *Server) receive(link *Link, stream pb.LinkService_LinkServer) error {
	for patience := min(s.Settings().Gateway.HostGrace, maxSilence); ; {
		message, err := stream.Recv()
		if err != nil {
			return err
		} else if link.ctx.Err() != nil {
			return context.Cause(link.ctx)
		}
		switch m := message.Message.(type) {
		case *pb.LinkRequest_Heartbeat:
			lease := s.lease(m.Heartbeat.SentAt)
			link.Host.extendLease(lease.Grace.AsDuration())
			link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Lease{Lease: lease}})
			if patience = min(lease.Grace.AsDuration(), maxSilence); link.outbox.Backlog() > maxBacklog {
				err = rpc.Invalid("the host does not read what it is sent")
			}
		case *pb.LinkRequest_Asking:
			err = s.observer.Asking(link, m.Asking)
		case *pb.LinkRequest_Started:
			if err = checkReport(m.Started, nil); err == nil {
				err = s.observer.Started(link, m.Started)
			}
		case *pb.LinkRequest_Finished:
			if err = checkReport(m.Finished, m.Finished.Capture); err == nil {
				err = s.observer.Finished(link, m.Finished)
			}
		case *pb.LinkRequest_Reply:
			link.deliver(link.replies, m.Reply.Id, m.Reply)
		default:
			err = rpc.Invalid("unexpected message on the link")
		}
		if err != nil {
			return err
		}
		link.silence.Reset(patience)
	}
}

// checkReport keeps what would be stored within bounds. Capture may be nil.
func checkReport(report proto.Message, capture *pb.Capture) error {
	if proto.Size(report) > maxReport {
		return rpc.Invalid("the host sent a report of more than %d bytes", maxReport)
	} else if _, err := output.OpenCapture(capture); err != nil {
		return rpc.Invalid("the host sent a malformed result: %v", err)
	}
	return nil
}

// Lane hands a stream to the caller that asked for it, and keeps it open for that caller.
func (s *Server) Lane(stream pb.LinkService_LaneServer) error {
	host, err := s.hostOf(stream.Context())
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(stream.Context())
	defer end()
	if link := host.Link(); link != nil && link.deliver(link.lanes, first.GetLaneId(), &laneStream{stream, end}) {
		select {
		case <-ctx.Done():
		case <-link.ctx.Done():
		}
	}
	return nil
}
