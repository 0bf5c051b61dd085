package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/tunnel"
)

func forwardCommand() *cobra.Command {
	return &cobra.Command{
		Use: "forward [ID] [LOCAL:]PORT", Short: "Open a server that runs in a sandbox on this machine's loopback, until interrupted", Args: cobra.RangeArgs(1, 2),
		Long:    "Without an id it takes the only sandbox, or the only one whose workspace holds this directory. A LOCAL of 0 picks a free port.",
		Example: "  reins sandbox forward 3000\n  reins sandbox forward 5f3a9c01d2e4b677 8080:80",
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			local, port, err := parsePorts(args[len(args)-1])
			if err != nil {
				return err
			}
			box, err := chooseSandbox(ctx, gateway, args[:len(args)-1])
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", local))
			if err != nil {
				return fmt.Errorf("%w: choose another local port, or a free one with 0:%d", err, port)
			}
			context.AfterFunc(ctx, func() { _ = listener.Close() })
			fmt.Printf("http://%s leads to port %d of sandbox %s\n", listener.Addr(), port, box.Id)
			return forwardAll(ctx, listener, gateway, &pb.TunnelOpen{Id: box.Id, Port: port})
		}),
	}
}

func parsePorts(text string) (local, port uint32, err error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		second = first
	}
	near, nearErr := strconv.ParseUint(first, 10, 16)
	far, farErr := strconv.ParseUint(second, 10, 16)
	if cmp.Or(nearErr, farErr) != nil || far == 0 {
		return 0, 0, fmt.Errorf("give PORT or LOCAL:PORT, with numbers up to 65535, not %q", text)
	}
	return uint32(near), uint32(far), nil
}

// chooseSandbox takes the one that is named, if one is.
func chooseSandbox(ctx context.Context, gateway *client.Client, named []string) (*pb.Sandbox, error) {
	response, err := gateway.Sandboxes.ListSandboxes(ctx, &pb.ListSandboxesRequest{})
	if err != nil {
		return nil, err
	}
	all, here := response.Sandboxes, realWorkdir()
	chosen := slices.DeleteFunc(slices.Clone(all), func(box *pb.Sandbox) bool {
		if len(named) > 0 {
			return box.Id != named[0]
		}
		return len(all) > 1 && !paths.Within(box.Workspace, here)
	})
	switch {
	case len(chosen) == 1:
		return chosen[0], nil
	case len(named) > 0:
		return nil, fmt.Errorf("sandbox %q does not run: see `reins sandbox list`", named[0])
	case len(all) == 0:
		return nil, errors.New("no sandbox runs: start the server in one first")
	}
	return nil, fmt.Errorf("%d sandboxes run: give an id from `reins sandbox list`", len(all))
}

// forwardAll outlasts a connection that fails, since a server under development comes and goes.
func forwardAll(ctx context.Context, listener net.Listener, gateway *client.Client, open *pb.TunnelOpen) error {
	var carrying sync.WaitGroup
	defer carrying.Wait()
	connections, cut := context.WithCancel(ctx)
	defer cut()
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // An interrupt is how it ends.
		} else if err != nil {
			return err
		}
		carrying.Go(func() {
			defer conn.Close()
			if opened, err := tunnel.Open(connections, gateway.Sandboxes.Forward, open); err == nil {
				opened.Carry(conn)
			} else if connections.Err() == nil {
				notify(status.Convert(err).Message())
			}
		})
	}
}
