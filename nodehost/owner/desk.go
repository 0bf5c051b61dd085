// Package owner puts a node's requests to whoever is at the device, through a
// socket that only that user's own programs may use. It knows nothing of tickets.
package owner

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/companion"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/rpc"
)

const (
	maxCall      = 64 << 10
	callPatience = 10 * time.Second
	acceptPause  = 100 * time.Millisecond
)

// Desk holds the requests that wait for the owner. A nil one is never required.
type Desk struct {
	home     home.Dir
	required func() bool
	log      hclog.Logger
	broken   error
	stop     context.CancelFunc
	serving  sync.WaitGroup

	mu       sync.Mutex
	pending  []*request // oldest first
	watchers map[*rpc.Outbox[pb.Approval]]struct{}
}

type request struct {
	approval *pb.Approval
	decided  func(*pb.Resolution)
	decision *pb.Resolution
}

// Open listens for companions until Close. The caller holds the node's lock, so a socket that is there is stale.
func Open(dir home.Dir, required func() bool, log hclog.Logger) *Desk {
	ctx, stop := context.WithCancel(context.Background())
	d := &Desk{home: dir, required: required, log: log, stop: stop, broken: errUnsupported, watchers: map[*rpc.Outbox[pb.Approval]]struct{}{}}
	if d.broken != nil {
		return d
	}
	_ = os.Remove(companion.Socket(dir))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: companion.Socket(dir)})
	if err != nil {
		d.broken = fmt.Errorf("%w (a socket's path has about 100 bytes at most: a shorter %s may help)", err, home.Variable)
		return d
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	d.serving.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err == nil {
				d.serving.Go(func() { d.serve(ctx, conn) })
			} else if ctx.Err() == nil {
				time.Sleep(acceptPause)
			}
		}
	})
	return d
}

// Close hangs up on all companions.
func (d *Desk) Close() {
	d.stop()
	d.serving.Wait()
}

// Required reports whether only the owner may allow a request.
func (d *Desk) Required() bool { return d != nil && d.required() }

// Unavailable says why no companion can connect, or returns nil.
func (d *Desk) Unavailable() error { return d.broken }

// Ask offers a request until withdraw, which returns the owner's decision if there was one.
// Decided is called at most once, never after withdraw, and must not block.
func (d *Desk) Ask(subject *pb.Subject, decided func(*pb.Resolution)) (withdraw func() *pb.Resolution) {
	asked := &request{approval: &pb.Approval{Id: subject.RunId, Subject: subject, CreatedAt: timestamppb.Now()}, decided: decided}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, asked)
	d.announce(asked.approval)
	return func() *pb.Resolution {
		d.mu.Lock()
		defer d.mu.Unlock()
		if asked.decision == nil {
			d.end(asked, &pb.Resolution{Decision: pb.Decision_DECISION_WITHDRAWN})
		}
		return asked.decision
	}
}

// end takes a request off the desk. The caller holds the lock, as for announce.
func (d *Desk) end(asked *request, resolution *pb.Resolution) *pb.Approval {
	d.pending = slices.DeleteFunc(d.pending, func(other *request) bool { return other == asked })
	ended := &pb.Approval{Id: asked.approval.Id, Subject: asked.approval.Subject, Resolution: resolution}
	d.announce(ended)
	return ended
}

func (d *Desk) announce(approval *pb.Approval) {
	for watcher := range d.watchers {
		watcher.Post(approval)
	}
}

func (d *Desk) serve(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := d.answer(ctx, conn); err != nil {
		_ = companion.Write(conn, &pb.CompanionReply{Error: rpc.Text(status.Convert(err).Message())})
	}
}

func (d *Desk) answer(ctx context.Context, conn *net.UnixConn) error {
	refusal, call := admit(conn, d.home), &pb.CompanionCall{}
	// Closing with the call unread would reset the connection, and lose the reason.
	_ = conn.SetReadDeadline(time.Now().Add(callPatience))
	err := companion.Read(bufio.NewReader(io.LimitReader(conn, maxCall)), call)
	switch {
	case refusal != nil:
		d.log.Warn("refused a companion", "error", refusal)
		return refusal
	case err != nil:
		return fmt.Errorf("send one line of JSON, of at most %d bytes: %w", maxCall, err)
	case call.GetWatch():
		return d.watch(ctx, conn)
	}
	decided, err := d.decide(call.GetDecide())
	if err != nil {
		return err
	}
	return companion.Write(conn, &pb.CompanionReply{Approval: decided})
}

func (d *Desk) decide(decide *pb.DecideRequest) (*pb.Approval, error) {
	given := decide.GetResolution()
	resolution := &pb.Resolution{
		Decision: given.GetDecision(), Reason: given.GetReason(), Scope: given.GetScope(), Duration: given.GetDuration(),
		Surface: approvalview.Device, DecidedAt: timestamppb.Now(),
	}
	if me, err := user.Current(); err == nil {
		resolution.DecidedBy = rpc.Text(me.Username)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.pending, func(asked *request) bool { return asked.approval.Id == decide.GetId() })
	if i < 0 {
		return nil, fmt.Errorf("no request %.40q is pending", decide.GetId())
	}
	asked := d.pending[i]
	if err := approvalview.CheckAnswer(resolution, asked.approval.Subject); err != nil {
		return nil, err
	}
	asked.decision = resolution
	asked.decided(resolution)
	return d.end(asked, resolution), nil
}

func (d *Desk) watch(ctx context.Context, conn *net.UnixConn) error {
	outbox := rpc.NewOutbox[pb.Approval]()
	outbox.Post(nil)
	d.mu.Lock()
	for _, asked := range d.pending {
		outbox.Post(asked.approval)
	}
	d.watchers[outbox] = struct{}{}
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.watchers, outbox)
	}()
	ctx, hangUp := context.WithCancel(ctx)
	d.serving.Go(func() {
		defer hangUp()
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, conn)
	})
	_ = outbox.Deliver(ctx, func(approval *pb.Approval) error {
		reply := &pb.CompanionReply{Approval: approval}
		if approval != nil && approval.Resolution == nil {
			reply.Text = approvalview.Describe(approval)
		}
		return companion.Write(conn, reply)
	})
	return nil
}
