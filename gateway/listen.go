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
	// quiesce returns once no start is on its way to a host, and drain once the hosts have hung up.
	quiesce, drain func()
	// siblings is nil for a gateway that has no replicas.
	siblings *replicaDoors
	// inward serves sandboxes. Its listener is nil where there are none.
	inward       *grpc.Server
	listenInward func() (net.Listener, error)
	// listening is set before any call comes.
	listening *net.TCPAddr
}

// serve listens until it is asked to stop, ctx ends or a listener fails. It calls shutDown
// before it cuts off any caller.
func (d *doors) serve(ctx context.Context, asked <-chan struct{}, shutDown func(), instance *daemon.Instance, settings config.Gateway) error {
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

	failed := make(chan error, 5)
	var serving sync.WaitGroup
	serving.Go(func() { failed <- d.typed.Serve(grpcListener) })
	serving.Go(func() { failed <- d.web.Serve(httpListener) })
	if inwardListener != nil {
		serving.Go(func() { failed <- d.inward.Serve(inwardListener) })
	}
	if far := d.siblings; far != nil {
		serving.Go(func() { failed <- far.typed.Serve(far.grpcListener) })
		serving.Go(func() { failed <- far.web.Serve(far.httpListener) })
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-asked:
		if d.siblings != nil {
			_ = grpcListener.Close()
			d.siblings.finishCalls(ctx, d.web)
		}
		d.quiesce()
	}
	shutDown()
	_, _ = d.web.Close(), grpcListener.Close()
	d.drain()
	d.typed.Stop()
	d.inward.Stop()
	if far := d.siblings; far != nil {
		far.typed.Stop()
		_ = far.web.Close()
	}
	serving.Wait()
	return err
}
