package nodehost

import (
	"context"

	"google.golang.org/grpc"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/sandbox"
)

// openNetwork runs before a sandbox's host reads its environment and takes commands.
func openNetwork(context.Context, *daemon.Instance, *grpc.ClientConn, sandbox.Credential) (stop func(), err error) {
	return func() {}, nil
}
