// Package approver is the service for approvals. It never runs anything. So
// far it answers only health checks.
package approver

import (
	"context"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const standardPort = 7422

// Serve runs the approver until ctx ends.
func Serve(ctx context.Context, instance *daemon.Instance) error {
	settings, err := config.Open(string(instance.Home)).Load()
	if err != nil {
		return err
	}
	credentials, err := identity.LocalFiles(instance.Home.Identity(), identity.Approver).ServerTLS(nil)
	if err != nil {
		return err
	}
	listener, err := instance.Listen(ctx, settings.Approver.GRPCListen, instance.Previous.GRPC, standardPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	server := rpc.NewServer(credentials, instance.Log)
	defer server.Stop()
	if err := instance.Announce(daemon.Info{GRPC: daemon.DialAddress(listener)}); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
