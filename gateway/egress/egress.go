// Package egress is the gateway's end of a sandbox's connections. It alone decides, resolves
// and dials, and trusts nothing that the host inside says.
package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/allowhosts"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/tunnel"
)

const (
	// maxTotal leaves the gateway its descriptors, however many sandboxes there are.
	maxTotal = 16 * sandbox.MaxConnections
	// recheckEvery is how long a connection may outlast the entry that allowed it.
	recheckEvery = 2 * time.Second
)

// Sandboxes is what the service needs to know of them.
type Sandboxes interface {
	Alive(id string) bool
	AllowHosts(id string) []string
	// Here fails if another replica has the link, and so the forwards.
	Here(id string) error
}

// Service implements SandboxLinkService.
type Service struct {
	Sandboxes Sandboxes
	// Resolver is nil for the system's.
	Resolver *net.Resolver
	Log      hclog.Logger

	mu sync.Mutex
	// held counts the connections of each sandbox, and total those of all.
	held  map[string]int
	total int
	// awaited has the forwards that a sandbox has been asked for.
	awaited sync.Map
}

// Dial connects a sandbox to what its allowHosts lists.
func (s *Service) Dial(stream pb.SandboxLinkService_DialServer) error {
	ctx, cut := context.WithCancel(stream.Context())
	defer cut()
	id := identity.CallerFrom(ctx).ID.Name
	if !s.Sandboxes.Alive(id) {
		return rpc.Denied("sandbox %s does not run", id)
	} else if err := s.take(id); err != nil {
		return err
	}
	defer s.release(id)
	open, err := tunnel.Opening(stream)
	if err != nil {
		return err
	}
	asked, err := allowhosts.ParseDestination(open.Host, open.Port)
	if err != nil {
		return rpc.Invalid("the sandbox can't connect to %.100q, port %d: %v", open.Host, open.Port, err)
	}
	conn, err := s.connect(ctx, s.list(id), asked)
	s.Log.Debug("sandbox dialed", "sandbox", id, "destination", asked, "error", err)
	if err != nil {
		return err
	}
	go func(reached netip.Addr) {
		defer cut()
		for s.list(id).CheckAddress(asked, reached) == nil {
			select {
			case <-time.After(recheckEvery):
			case <-ctx.Done():
				return
			}
		}
	}(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
	tunnel.Serve(ctx, stream, conn)
	return nil
}

func (s *Service) list(id string) allowhosts.List {
	list, _ := allowhosts.Parse(s.Sandboxes.AllowHosts(id)) // The settings were checked, and no list opens nothing.
	return list
}

func (s *Service) take(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.held[id] >= sandbox.MaxConnections:
		return status.Errorf(codes.ResourceExhausted, "the sandbox holds %d connections, which is the most: make fewer at once", sandbox.MaxConnections)
	case s.total >= maxTotal:
		return status.Errorf(codes.ResourceExhausted, "all sandboxes together hold %d connections, which is the most: try again later", maxTotal)
	case s.held == nil:
		s.held = map[string]int{}
	}
	s.held[id]++
	s.total++
	return nil
}

func (s *Service) release(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.held[id]--; s.held[id] == 0 {
		delete(s.held, id)
	}
}

// connect looks up only a listed name, since a query alone carries data out. It checks each
// address as the socket is about to be connected to it, so no second answer can take its place.
func (s *Service) connect(ctx context.Context, list allowhosts.List, asked allowhosts.Destination) (net.Conn, error) {
	if err := list.Check(asked); err != nil {
		return nil, rpc.Denied("%v", err)
	}
	var tried atomic.Bool
	dialer := net.Dialer{Resolver: s.Resolver, Timeout: tunnel.DialPatience, Control: func(_, target string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(target)
		if err == nil {
			err = list.CheckAddress(asked, address.Addr())
		}
		tried.CompareAndSwap(false, err == nil)
		return err
	}}
	conn, err := dialer.DialContext(ctx, "tcp", asked.String())
	if err == nil {
		return conn, nil
	}
	why := err.Error()
	if refusal, refused := errors.AsType[allowhosts.Refusal](err); refused && !tried.Load() {
		return nil, rpc.Denied("%v", refusal)
	} else if refused {
		why = "none of its allowed addresses answers"
	} else if lookup, failed := errors.AsType[*net.DNSError](err); failed {
		why = "looking it up failed: " + lookup.Err
	} else if cause := errors.Unwrap(err); cause != nil {
		why = cause.Error()
	}
	return nil, rpc.Unavailable("the gateway could not connect the sandbox to %s: %s", asked, why)
}
