package sandboxnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/tunnel"
)

// Forward gives the gateway the connection that it asks for, to a port on the sandbox's loopback, and returns when that ends.
func Forward(ctx context.Context, gateway pb.SandboxLinkServiceClient, asked *pb.TunnelOpen) {
	dialer := net.Dialer{Timeout: tunnel.DialPatience / 2}
	conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", asked.Port))
	// A server on "localhost" may have only the other one, and an image may have no hosts file.
	if errors.Is(err, syscall.ECONNREFUSED) {
		if conn, err = dialer.DialContext(ctx, "tcp", fmt.Sprint("[::1]:", asked.Port)); err != nil {
			err = errors.New("nothing listens there")
		}
	}
	answer := &pb.TunnelOpen{Id: asked.Id}
	if err != nil {
		answer.Failure = err.Error()
	}
	switch opened, unopened := tunnel.Open(ctx, gateway.Accept, answer); {
	case err == nil && unopened == nil:
		opened.Carry(conn)
	case err == nil:
		_ = conn.Close()
	case unopened == nil:
		opened.Close()
	}
}
