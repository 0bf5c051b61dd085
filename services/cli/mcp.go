package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/mcpserver"
)

func mcpCommand() *cobra.Command {
	who := caller{lends: true}
	var workspace string
	var inSandbox bool
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve the tools to an MCP client over stdio", Args: cobra.NoArgs,
		Long:    "Serves exec, process and apply_patch over stdio. Commands run in this directory and environment, less its secrets.",
		Example: "  claude mcp add reins -- reins mcp --session claude",
		RunE: who.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			lent, err := launch()
			if err == nil && inSandbox {
				err = sandboxed(lent)
			}
			if err != nil {
				return err
			}
			if workspace != "" && lent == nil {
				return onlyLocal("--workspace works")
			} else if workspace != "" {
				if workspace, err = filepath.Abs(workspace); err != nil {
					return err
				}
				lent.Dir = []byte(workspace)
			}
			envelope := &pb.Envelope{SessionKey: who.session, Launch: lent}
			server := mcpserver.New(farGateway{gateway}, nil, func(*mcp.RequestExtra) (context.Context, *pb.Envelope) { return ctx, envelope })
			// A call passes through several goroutines and needs little of any, so waking threads would cost the most.
			runtime.GOMAXPROCS(1)
			if err := server.Run(ctx, &mcp.IOTransport{Reader: polledStdin(), Writer: leftOpen{os.Stdout}, MaxLineLength: mcpserver.MaxMessage}); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}),
	}
	who.agentFlag(cmd)
	cmd.Flags().StringVar(&who.session, "session", "", "the conversation (default: a new one)")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the workspace (default: this directory)")
	sandboxFlag(cmd, &inSandbox)
	return cmd
}

type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

// farGateway is mcpserver.Gateway over gRPC. Calls ride out a restart of the
// gateway, and start it if need be; watching does not, so `reins down` holds.
type farGateway struct{ *client.Client }

func (g farGateway) ListTools(ctx context.Context, request *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	return g.Persist(ctx, func() (*pb.ListToolsResponse, error) { return g.Tools.ListTools(ctx, request) })
}

func (g farGateway) Invoke(ctx context.Context, request *pb.InvokeRequest) (*pb.InvokeResponse, error) {
	return g.InvokeWith(ctx, request)
}

func (g farGateway) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	return g.Exec.Cancel(ctx, request)
}
