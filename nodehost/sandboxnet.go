package nodehost

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/nodehost/sandboxnet"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/sandbox"
)

// serveWithNetwork is serve for a sandbox, which has forwards and perhaps a proxy.
func serveWithNetwork(ctx context.Context, instance *daemon.Instance, proxied bool, kind kind) error {
	gateway := pb.NewSandboxLinkServiceClient(kind.link.Control)
	kind.link.Forward = func(ctx context.Context, asked *pb.TunnelOpen) { sandboxnet.Forward(ctx, gateway, asked) }
	if !proxied {
		return serve(ctx, instance, kind)
	}
	listener, err := net.Listen("tcp", sandbox.ProxyAddress)
	if err != nil {
		return fmt.Errorf("the proxy for sandbox.allowHosts: %w", err)
	}
	defer listener.Close()
	for _, pair := range sandbox.ProxyEnvironment() {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	var proxying sync.WaitGroup
	defer proxying.Wait()
	// Commands keep their network while they are being ended.
	open, shut := context.WithCancel(context.WithoutCancel(ctx))
	defer shut()
	kind.ready = func(commands *runner.Runner) {
		proxy := &sandboxnet.Proxy{Gateway: gateway, Warn: commands.Warn}
		proxying.Go(func() { proxy.Serve(open, listener.(*net.TCPListener)) })
	}
	return serve(ctx, instance, kind)
}
