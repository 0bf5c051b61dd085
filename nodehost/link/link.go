// Package link keeps a host connected to its gateway, and carries messages
// between the two. A broken link ends no command; an expired lease ends all.
package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/runner"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

const (
	minRedial = 10 * time.Millisecond
	// The connection has a backoff of its own, so most of these tries cost nothing.
	maxLocalRedial  = 250 * time.Millisecond
	maxRemoteRedial = time.Second
	// maxRefusedRedial is for a gateway that answers, and says no.
	maxRefusedRedial = 30 * time.Second
	renewEvery       = time.Hour
	renewRetry       = 10 * time.Second
)

// Config is how a host reaches its gateway.
type Config struct {
	// Control carries the control stream, and the lanes too if DialBulk is nil.
	Control grpc.ClientConnInterface
	// DialBulk returns a connection for the lanes of one control stream, and that stream's end closes it.
	DialBulk func() (*grpc.ClientConn, error)
	// Remote says that the gateway is on another machine, and so may be awake while this one sleeps.
	Remote bool
	// Facts describes a node, and Renew replaces its certificate if that is due. Both may be nil.
	Facts func() *pb.NodeFacts
	Renew func(context.Context) error
	// Linked, if set, hears of each link's beginning and end.
	Linked func(bool)
	// Forward, in a sandbox, carries a connection to one of its ports until that or ctx ends. Other hosts make none.
	Forward func(context.Context, *pb.TunnelOpen)
}

// Link is one incarnation of a host, over any number of connections.
type Link struct {
	Config
	runner *runner.Runner
	log    hclog.Logger
	epoch  uint64
	lease  *lease
	// renewedAt is the last look at the certificate, by the wall clock.
	renewedAt time.Time
	// closing is for connections that wait to say goodbye on a dead network.
	closing sync.WaitGroup
}

// New returns a link that is not yet connected.
func New(config Config, runner *runner.Runner, log hclog.Logger) *Link {
	link := &Link{Config: config, runner: runner, log: log}
	link.lease = &lease{now: sinceStart, expired: func(grace time.Duration) {
		log.Warn("lease expired, ending all commands", "grace", grace)
		runner.Abandon(fmt.Sprintf("%s heard nothing from the gateway for %v (gateway.hostGraceSeconds), and ended its commands", runner.Name, grace))
	}}
	if config.Remote {
		link.lease.now = sinceBoot
	}
	return link
}

// Revoked is the gateway's word that it will never take this host again.
type Revoked string

func (r Revoked) Error() string { return string(r) }

// Run redials until ctx ends. Its only error is Revoked.
func (l *Link) Run(ctx context.Context) error {
	defer l.closing.Wait()
	defer l.lease.stop()
	var lastReason string
	for wait := minRedial; ; {
		err := l.connect(ctx, func() {
			wait, lastReason = minRedial, ""
			l.log.Info("connected to the gateway", "epoch", l.epoch)
		})
		if ctx.Err() != nil {
			return nil
		} else if l.Remote && status.Code(err) == codes.Unauthenticated {
			return Revoked(status.Convert(err).Message())
		}
		if reason := status.Convert(err).Message(); reason != lastReason {
			l.log.Warn("no link to the gateway, redialing", "reason", reason)
			lastReason = reason
		}
		select {
		case <-time.After(wait/2 + rand.N(wait/2)):
		case <-ctx.Done():
		}
		switch wait *= 2; {
		case !l.Remote:
			wait = min(wait, maxLocalRedial)
		case rpc.IsDisconnect(err):
			wait = min(wait, maxRemoteRedial)
		default:
			wait = min(wait, maxRefusedRedial)
		}
	}
}

// renew is no reason not to connect, unless the host is revoked: the old certificate may still be good.
func (l *Link) renew(ctx context.Context) error {
	if l.Renew == nil || time.Since(l.renewedAt).Abs() < renewRetry {
		return nil
	}
	l.renewedAt = time.Now().Round(0)
	err := l.Renew(ctx)
	if err != nil && status.Code(err) != codes.Unauthenticated {
		l.log.Warn("could not renew the certificate", "reason", err)
		return nil
	}
	return err
}

// connect serves one control stream until it breaks.
func (l *Link) connect(ctx context.Context, connected func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := l.renew(ctx); err != nil {
		return err
	}
	stream, err := pb.NewLinkServiceClient(l.Control).Link(ctx)
	if err != nil {
		return err
	}
	hello := &pb.Hello{
		Protocol: rpc.LinkProtocol, OldestProtocol: rpc.OldestLinkProtocol, Incarnation: l.runner.Incarnation, Epoch: l.epoch,
		RunIds: l.runner.RunIDs(), Containment: l.runner.Launcher.Containment(),
	}
	if l.Facts != nil {
		hello.Facts = l.Facts()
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
	bulk := l.Control
	if l.DialBulk != nil {
		conn, err := l.DialBulk()
		if err != nil {
			return err
		}
		defer l.closing.Go(func() { _ = conn.Close() })
		bulk = conn
	}
	connected()
	if l.Linked != nil {
		l.Linked(true)
		defer l.Linked(false)
	}
	return newSession(l, bulk, cancel).serve(ctx, stream)
}
