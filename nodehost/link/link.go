// Package link keeps a host connected to its gateway, and carries messages
// between the two. A broken link ends no command; an expired lease ends all.
package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/reins/reins/nodehost/runner"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

const (
	minRedial = 10 * time.Millisecond
	maxRedial = 250 * time.Millisecond
)

// Link is one incarnation of a host, over any number of connections.
type Link struct {
	client pb.LinkServiceClient
	runner *runner.Runner
	log    hclog.Logger
	epoch  uint64
	lease  *lease
}

// New returns a link that is not yet connected.
func New(conn grpc.ClientConnInterface, runner *runner.Runner, log hclog.Logger) *Link {
	link := &Link{client: pb.NewLinkServiceClient(conn), runner: runner, log: log}
	link.lease = newLease(func(grace time.Duration) {
		log.Warn("lease expired, ending all commands", "grace", grace)
		runner.Abandon(fmt.Sprintf("%s heard nothing from the gateway for %v (gateway.hostGraceSeconds), and ended its commands", runner.Name, grace))
	})
	return link
}

// Run redials until ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer l.lease.stop()
	var lastReason string
	for wait := minRedial; ; wait = min(2*wait, maxRedial) {
		err := l.connect(ctx, func() {
			wait, lastReason = minRedial, ""
			l.log.Info("connected to the gateway", "epoch", l.epoch)
		})
		if ctx.Err() != nil {
			return
		}
		if reason := err.Error(); reason != lastReason {
			l.log.Warn("no link to the gateway, redialing", "reason", reason)
			lastReason = reason
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// connect serves one control stream until it breaks.
func (l *Link) connect(ctx context.Context, connected func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := l.client.Link(ctx)
	if err != nil {
		return err
	}
	hello := &pb.Hello{
		Protocol: rpc.LinkProtocol, Incarnation: l.runner.Incarnation, Epoch: l.epoch,
		RunIds: l.runner.RunIDs(), Containment: l.runner.Launcher.Containment(),
	}
	sentAt := l.lease.now()
	// Should this fail, Recv has the reason.
	_ = stream.Send(&pb.LinkRequest{Message: &pb.LinkRequest_Hello{Hello: hello}})
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	welcome := first.GetWelcome()
	if welcome.GetEpoch() <= l.epoch || welcome.GetLease() == nil {
		return errors.New("the gateway's welcome is stale or malformed")
	}
	l.epoch = welcome.Epoch
	l.lease.renew(sentAt, welcome.Lease.Grace.AsDuration())
	connected()
	return newSession(l).serve(ctx, cancel, stream)
}
