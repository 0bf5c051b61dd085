// Package replicas lets any gateway replica answer any call. A handler that meets
// another replica's host fails with hosts.Elsewhere, and this package takes the call there.
package replicas

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const (
	// takeoverPatience is how long a call waits for a host's owner to answer or to be replaced.
	takeoverPatience = 15 * time.Second
	retryEvery       = 25 * time.Millisecond
)

// Ports is where a replica listens for the others.
type Ports struct{ GRPC, HTTP string }

// String is the replica's address in the database.
func (p Ports) String() string { return p.GRPC + " " + p.HTTP }

func portsOf(peer store.Peer) (p Ports) {
	p.GRPC, p.HTTP, _ = strings.Cut(peer.Address, " ")
	return p
}

// Router reaches the other replicas.
type Router struct {
	replica   *store.Replica
	tls       *tls.Config
	forwarded atomic.Int64

	mu    sync.Mutex
	conns map[store.Peer]*grpc.ClientConn
}

// NewRouter takes the gateway's own credential.
func NewRouter(replica *store.Replica, credential *tls.Config) *Router {
	return &Router{replica: replica, tls: credential, conns: map[store.Peer]*grpc.ClientConn{}}
}

// Forwarded counts the calls that were taken to another replica.
func (r *Router) Forwarded() int64 {
	if r == nil {
		return 0
	}
	return r.forwarded.Load()
}

// dial returns nil unless a peer is connected within a moment, so that a call that was never sent is known as such.
func (r *Router) dial(ctx context.Context, peer store.Peer) *grpc.ClientConn {
	r.mu.Lock()
	conn := r.conns[peer]
	if conn == nil {
		// Its options are constant, so this can't fail.
		conn, _ = rpc.Dial(func() (string, error) { return portsOf(peer).GRPC, nil }, r.tls, rpc.WithPings())
		r.conns[peer] = conn
	}
	r.mu.Unlock()
	if conn.GetState() == connectivity.Ready {
		return conn
	}
	ctx, cancel := context.WithTimeout(ctx, 10*retryEvery)
	defer cancel()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if state == connectivity.TransientFailure || !conn.WaitForStateChange(ctx, state) {
			return nil
		}
	}
	return conn
}

// Run hangs up on dead replicas, which ends the calls that wait for them, and in
// an outage asks the others whether this one counts as dead. It returns when ctx ends.
func (r *Router) Run(ctx context.Context) {
	defer r.keepOnly(nil)
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		peers := r.replica.Peers()
		if r.keepOnly(peers); !r.replica.Connected() && slices.ContainsFunc(peers, func(peer store.Peer) bool { return r.buriedBy(ctx, peer) }) {
			r.replica.Fence()
		}
	}
}

func (r *Router) keepOnly(peers []store.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for peer, conn := range r.conns {
		if !slices.Contains(peers, peer) {
			_ = conn.Close()
			delete(r.conns, peer)
		}
	}
}

func (r *Router) buriedBy(ctx context.Context, peer store.Peer) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn := r.dial(ctx, peer)
	if conn == nil {
		return false
	}
	standing, _ := pb.NewReplicaServiceClient(conn).CheckStanding(ctx, &pb.CheckStandingRequest{Replica: r.replica.ID})
	return standing.GetBuried()
}

// CheckStanding implements its part of ReplicaService.
func (r *Router) CheckStanding(_ context.Context, request *pb.CheckStandingRequest) (*pb.CheckStandingResponse, error) {
	known := slices.ContainsFunc(r.replica.Peers(), func(peer store.Peer) bool { return peer.ID == request.Replica })
	return &pb.CheckStandingResponse{Buried: !known}, nil
}

// Route calls here, and if that fails with hosts.Elsewhere, there with a connection to the host's
// replica, and so on while the host moves. A nil Router only calls here. If the other replica
// dies during a call that is not repeatable, the error is that of a broken connection.
func (r *Router) Route(ctx context.Context, repeatable bool, here func() error, there func(context.Context, *grpc.ClientConn) error) error {
	var deadline time.Time
	for {
		err := here()
		moved, elsewhere := errors.AsType[hosts.Elsewhere](err)
		if !elsewhere || r == nil {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(takeoverPatience)
		}
		if claim, taken := r.replica.Claimed(moved.Host.ID.String()); taken && claim.Owner != r.replica.Peer {
			if conn := r.dial(ctx, claim.Owner); conn != nil {
				r.forwarded.Add(1)
				sent := time.Now()
				err := there(ctx, conn)
				// Run hangs up on a dead replica, which cancels the call.
				cut := rpc.IsDisconnect(err) || status.Code(err) == codes.Canceled && ctx.Err() == nil
				switch {
				case cut && !repeatable:
					return errCut
				case !cut && status.Code(err) != codes.Aborted:
					return err
				}
				deadline = deadline.Add(time.Since(sent))
			}
		}
		if time.Now().After(deadline) {
			return rpc.Unavailable("the gateway replica that has %s does not answer: try again", moved.Host.Name)
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// errCut looks like a broken connection, so that callers with a key try again.
var errCut = status.Error(codes.Unavailable, "the gateway replica that had this call has gone: repeat it with the same key")
