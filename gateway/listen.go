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
	typedListeners := []net.Listener{grpcListener}
	if socket, err := instance.ListenSocket(ctx); err != nil {
		instance.Log.Debug("no Unix socket, so local callers use TCP", "reason", err)
	} else {
		defer socket.Close()
		typedListeners = append(typedListeners, socket)
	}
	refuseCallers := func() {
		for _, listener := range typedListeners {
			_ = listener.Close()
		}
	}
	if err := instance.Announce(daemon.Info{GRPC: daemon.DialAddress(grpcListener), HTTP: httpURL}); err != nil {
		return err
	}

	failed := make(chan error, 6)
	var serving sync.WaitGroup
	for _, listener := range typedListeners {
		serving.Go(func() { failed <- d.typed.Serve(listener) })
	}
	serving.Go(func() { failed <- d.web.Serve(httpListener) })
	if inwardListener != nil {
		serving.Go(func() { failed <- d.inward.Serve(instance.Seats.Listen(inwardListener)) })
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
			refuseCallers()
			d.siblings.finishCalls(ctx, d.web)
		}
		d.quiesce()
	}
	shutDown()
	_ = d.web.Close()
	refuseCallers()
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
