package egress

import (
	"context"
	"crypto/rand"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/tunnel"
)

// forwardKey keeps one sandbox from answering for another.
type forwardKey struct{ sandbox, id string }

// forward is a connection into a sandbox, while it waits for the host inside.
type forward struct {
	// ctx ends with the operator's call.
	ctx      context.Context
	answered chan answer
}

type answer struct {
	stream  tunnel.Stream
	failure string
}

// Forward joins an operator's stream to a port inside a sandbox, whose link takes what is given to send.
func (s *Service) Forward(ctx context.Context, stream tunnel.Stream, sandboxID string, port uint32, send func(*pb.LinkResponse)) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	key, waiting := forwardKey{sandboxID, rand.Text()}, forward{ctx, make(chan answer, 1)}
	s.awaited.Store(key, waiting)
	defer s.awaited.Delete(key)
	send(&pb.LinkResponse{Message: &pb.LinkResponse_Forward{Forward: &pb.TunnelOpen{Id: key.id, Port: port}}})
	select {
	case inside := <-waiting.answered:
		if inside.failure != "" {
			return rpc.Unavailable("port %d of sandbox %s can't be reached: %s", port, sandboxID, runview.OneLine(inside.failure, 200))
		}
		tunnel.Relay(ctx, stream, inside.stream)
		return nil
	case <-time.After(tunnel.DialPatience):
		return rpc.Unavailable("sandbox %s does not answer", sandboxID)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Accept hands a sandbox's stream to the forward that asked for it, and keeps it open for that.
func (s *Service) Accept(stream pb.SandboxLinkService_AcceptServer) error {
	id := identity.CallerFrom(stream.Context()).ID.Name
	if err := s.Sandboxes.Here(id); err != nil {
		return err
	}
	open, err := tunnel.Opening(stream)
	if err != nil {
		return err
	}
	found, awaited := s.awaited.LoadAndDelete(forwardKey{id, open.Id})
	if !awaited {
		return rpc.Invalid("nobody waits for this connection")
	}
	waiting := found.(forward)
	waiting.answered <- answer{stream, open.Failure}
	<-waiting.ctx.Done()
	return nil
}
