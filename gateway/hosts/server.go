package hosts

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// Server accepts links. So far the only host is the one on the gateway's machine.
type Server struct {
	Local    *Host
	Observer Observer
	Settings func() *config.Config
	Log      hclog.Logger
}

// Watch tracks the hosts' leases, counted afresh from now, until ctx ends.
func (s *Server) Watch(ctx context.Context) {
	s.Local.extendLease(s.Settings().Gateway.HostGrace)
	s.Local.watch(ctx, s.Observer)
}

func (s *Server) hostOf(ctx context.Context) (*Host, error) {
	if id := identity.CallerFrom(ctx).ID; id != s.Local.ID {
		return nil, rpc.Denied("%s is not a host of this gateway", id)
	}
	return s.Local, nil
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
	if hello.GetProtocol() != rpc.LinkProtocol || hello.GetIncarnation() == "" {
		return rpc.Conflict("the host speaks link protocol %d and the gateway %d: run the same version of both", hello.GetProtocol(), rpc.LinkProtocol)
	}
	link := s.accept(stream.Context(), host, hello)
	// Both end when this handler returns, which is the only way to unblock them.
	go func() { link.cancel(link.outbox.Deliver(link.ctx, stream.Send)) }()
	go func() { link.cancel(s.receive(link, stream)) }()
	<-link.ctx.Done()
	link.silence.Stop()
	host.update(func() {
		if host.link == link {
			host.link = nil
		}
	})
	s.Log.Info("host disconnected", "host", host.ID, "reason", context.Cause(link.ctx))
	return context.Cause(link.ctx)
}

func (s *Server) accept(ctx context.Context, host *Host, hello *pb.Hello) *Link {
	link := &Link{
		Host: host, Incarnation: hello.Incarnation, Containment: hello.Containment, outbox: rpc.NewOutbox[pb.LinkResponse](),
		replies: map[uint64]chan *pb.Reply{}, lanes: map[uint64]chan *laneStream{},
	}
	link.ctx, link.cancel = context.WithCancelCause(ctx)
	lease := s.lease(nil)
	grace := lease.Grace.AsDuration()
	link.silence = time.AfterFunc(grace, func() { link.cancel(rpc.Unavailable("no heartbeat within the grace period")) })
	host.turn.Lock()
	defer host.turn.Unlock()
	host.update(func() {
		if host.link != nil {
			host.link.cancel(rpc.Conflict("a newer link of this host took over"))
		}
		host.epoch = max(host.epoch, hello.Epoch) + 1
		link.Epoch = host.epoch
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Welcome{Welcome: &pb.Welcome{Epoch: link.Epoch, Lease: lease}}})
		host.link, host.gone, host.leaseEnd = link, false, time.Now().Add(grace)
	})
	s.Log.Info("host connected", "host", host.ID, "epoch", link.Epoch, "runs", len(hello.RunIds))
	s.Observer.Connected(link, hello.RunIds)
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
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		switch m := message.Message.(type) {
		case *pb.LinkRequest_Heartbeat:
			lease := s.lease(m.Heartbeat.SentAt)
			link.Host.extendLease(lease.Grace.AsDuration())
			link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Lease{Lease: lease}})
		case *pb.LinkRequest_Asking:
			s.Observer.Asking(link, m.Asking)
		case *pb.LinkRequest_Started:
			s.Observer.Started(link, m.Started)
		case *pb.LinkRequest_Finished:
			s.Observer.Finished(link, m.Finished)
		case *pb.LinkRequest_Reply:
			deliver(link, link.replies, m.Reply.Id, m.Reply)
		default:
			return rpc.Invalid("unexpected message on the link")
		}
	}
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
	if link := host.Link(); link != nil && deliver(link, link.lanes, first.GetLaneId(), &laneStream{stream, end}) {
		select {
		case <-ctx.Done():
		case <-link.ctx.Done():
		}
	}
	return nil
}
