// Package tunnel carries a TCP connection over a gRPC stream, with its half-closes and resets.
// It knows nothing about where a connection may lead.
package tunnel

import (
	"cmp"
	"context"
	"net"
	"time"

	"google.golang.org/grpc"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// DialPatience is how long a server may take to connect.
const DialPatience = 30 * time.Second

// restartPatience is how long a caller waits for a gateway that is away.
const restartPatience = 10 * time.Second

// Stream is either end of a call.
type Stream interface {
	Send(*pb.TunnelFrame) error
	Recv() (*pb.TunnelFrame, error)
}

// Method is an RPC that carries a connection.
type Method func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[pb.TunnelFrame, pb.TunnelFrame], error)

// Tunnel is the caller's end of a connection that stands. It lasts until Carry returns or its context ends.
type Tunnel struct {
	stream Stream
	ctx    context.Context
	hangUp context.CancelFunc
}

// Open returns once the server has connected, or with its refusal.
func Open(ctx context.Context, method Method, open *pb.TunnelOpen) (*Tunnel, error) {
	ctx, hangUp := context.WithCancel(ctx)
	away := time.AfterFunc(restartPatience, hangUp)
	stream, err := method(ctx, grpc.WaitForReady(true))
	if !away.Stop() {
		err = rpc.Unavailable("the gateway is away")
	} else if err == nil {
		_ = stream.Send(&pb.TunnelFrame{Open: open}) // Recv has the reason.
		_, err = stream.Recv()
	}
	if err != nil {
		hangUp()
		return nil, err
	}
	return &Tunnel{stream, ctx, hangUp}, nil
}

// Close gives up a tunnel that has not been carried.
func (t *Tunnel) Close() { t.hangUp() }

// Carry joins the tunnel to a connection, and closes both when they are through.
func (t *Tunnel) Carry(conn net.Conn) {
	defer t.hangUp()
	s := newSplice(t.stream, conn)
	// Hanging up first would drop what is still on its way.
	if s.run(t.ctx) {
		<-s.ended
	}
}

// Opening returns what the caller of a stream asks for.
func Opening(stream Stream) (*pb.TunnelOpen, error) {
	first, err := stream.Recv()
	if err == nil && first.Open == nil {
		err = rpc.Invalid("the first frame must say where the connection leads")
	}
	return first.GetOpen(), err
}

// Serve tells the caller that the connection stands, carries it, and closes it. The handler must then return.
func Serve(ctx context.Context, stream Stream, conn net.Conn) {
	_ = stream.Send(&pb.TunnelFrame{}) // The splice notices a broken stream.
	newSplice(stream, conn).run(ctx)
}

// Relay is Serve for two callers, whose frames it passes to each other. Both handlers must then return.
func Relay(ctx context.Context, a, b Stream) {
	if cmp.Or(a.Send(&pb.TunnelFrame{}), b.Send(&pb.TunnelFrame{})) != nil {
		return
	}
	ctx, broke := context.WithCancel(ctx)
	defer broke()
	finished := make(chan struct{}, 2)
	pass := func(from, to Stream) {
		defer broke()
		// After its eof, a side still tells what it has taken.
		for open := true; ; {
			frame, err := from.Recv()
			if err != nil || len(frame.Data) > maxData || to.Send(frame) != nil {
				return
			} else if frame.Eof && open {
				open = false
				finished <- struct{}{}
			}
		}
	}
	go pass(a, b)
	go pass(b, a)
	for range cap(finished) {
		select {
		case <-finished:
		case <-ctx.Done():
		}
	}
}
