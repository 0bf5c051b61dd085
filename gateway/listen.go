package gateway

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"

	"google.golang.org/grpc"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
)

const (
	standardGRPCPort = 7420
	standardHTTPPort = 7421
)

type doors struct {
	typed *grpc.Server
	web   *http.Server
	drain func()
	// inward serves sandboxes. Its listener is nil where there are none.
	inward       *grpc.Server
	listenInward func() (net.Listener, error)
	// listening is set before any call comes.
	listening *net.TCPAddr
}

// serve listens until ctx ends or a listener fails. It calls shutDown
// before it cuts off any caller.
func (d *doors) serve(ctx context.Context, shutDown func(), instance *daemon.Instance, settings config.Gateway) error {
	defer shutDown()
	grpcListener, err := instance.Listen(ctx, settings.GRPCListen, instance.Previous.GRPC, standardGRPCPort)
	if err != nil {
		return fmt.Errorf("gateway.grpcListen: %w", err)
	}
	defer grpcListener.Close()
	d.listening = grpcListener.Addr().(*net.TCPAddr)
	httpListener, httpURL, err := instance.ListenWeb(ctx, settings.HTTPListen, standardHTTPPort, settings.HTTPTLS.CertFile, settings.HTTPTLS.KeyFile)
	if err != nil {
		return fmt.Errorf("gateway.httpListen or gateway.httpTls: %w", err)
	}
	defer httpListener.Close()
	inwardListener, err := d.listenInward()
	if err != nil {
		return fmt.Errorf("the socket for sandboxes: %w", err)
	}
	if err := instance.Announce(daemon.Info{GRPC: daemon.DialAddress(grpcListener), HTTP: httpURL}); err != nil {
		return err
	}

	failed := make(chan error, 3)
	var serving sync.WaitGroup
	serving.Go(func() { failed <- d.typed.Serve(grpcListener) })
	serving.Go(func() { failed <- d.web.Serve(httpListener) })
	if inwardListener != nil {
		serving.Go(func() { failed <- d.inward.Serve(inwardListener) })
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	shutDown()
	_, _ = d.web.Close(), grpcListener.Close()
	d.drain()
	d.typed.Stop()
	d.inward.Stop()
	serving.Wait()
	return err
}
