// Package client is the Go client of a Reins gateway.
//
// [Local] reaches the gateway of this machine and [Dial] any other. [Client.Run]
// and [Client.Stream] run a command and ride out a restart of the gateway; the
// fields of [Client] give the whole gRPC API. A refusal is a gRPC status whose
// message names the cause. A command that ran and failed is no error: see the
// status of the run that is returned.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// Client is a connection to a gateway. It is safe for concurrent use.
type Client struct {
	Exec      pb.ExecServiceClient
	Process   pb.ProcessServiceClient
	Tools     pb.ToolServiceClient
	Admin     pb.AdminServiceClient
	Sandboxes pb.SandboxServiceClient
	Audit     pb.AuditServiceClient
	History   pb.HistoryServiceClient

	*connection
	// remote says that the gateway waits a while for this client when a call of its breaks off.
	remote bool
}

// Local connects to this machine's gateway as its operator, and starts the
// services if they are not running.
func Local(ctx context.Context, options Options) (*Client, error) {
	dir, err := options.dir()
	if err != nil {
		return nil, err
	}
	extra, err := options.actAs()
	if err != nil {
		return nil, err
	}
	c, err := options.connect(ctx, dir, daemon.Gateway, identity.LocalFiles(dir.Identity(), daemon.LocalRole()).ClientTLS(identity.Gateway), extra...)
	if err != nil {
		return nil, err
	}
	return newClient(c, false), nil
}

// Dial returns a client of the gateway at host:port, with a credential such as
// `reins cert issue` writes. It connects on first use.
func Dial(address string, credential identity.Files) (*Client, error) {
	conn, err := rpc.DialRemote(address, credential.ClientTLS(identity.Gateway))
	if err != nil {
		return nil, err
	}
	return newClient(&connection{conn: conn}, true), nil
}

func newClient(c *connection, remote bool) *Client {
	return &Client{
		Exec: pb.NewExecServiceClient(c.conn), Process: pb.NewProcessServiceClient(c.conn),
		Tools: pb.NewToolServiceClient(c.conn), Admin: pb.NewAdminServiceClient(c.conn), connection: c, remote: remote,
		Sandboxes: pb.NewSandboxServiceClient(c.conn), Audit: pb.NewAuditServiceClient(c.conn), History: pb.NewHistoryServiceClient(c.conn),
	}
}

func (o Options) actAs() ([]grpc.DialOption, error) {
	if o.Agent == "" {
		return nil, nil
	}
	agent, err := identity.ParseName(o.Agent)
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	return []grpc.DialOption{grpc.WithPerRPCCredentials(actAs(agent))}, nil
}

type actAs string

func (a actAs) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{rpc.AgentHeader: string(a)}, nil
}

func (actAs) RequireTransportSecurity() bool { return true }

// Run runs a command until it ends or yields.
func (c *Client) Run(ctx context.Context, request *pb.ExecRequest) (*pb.Run, error) {
	request = proto.CloneOf(request)
	request.Envelope = resumable(request.Envelope)
	defer c.hangUp(ctx, request.Envelope)
	response, err := c.Persist(ctx, func() (*pb.ExecResponse, error) { return c.Exec.Exec(ctx, request) })
	return response.GetRun(), err
}

// Invoke calls a tool with JSON arguments, as a model would.
func (c *Client) Invoke(ctx context.Context, tool, argsJSON string, envelope *pb.Envelope) (*pb.InvokeResponse, error) {
	return c.InvokeWith(ctx, &pb.InvokeRequest{Tool: tool, ArgsJson: argsJSON, Envelope: envelope})
}

// InvokeWith is Invoke with a whole request.
func (c *Client) InvokeWith(ctx context.Context, request *pb.InvokeRequest) (*pb.InvokeResponse, error) {
	request = proto.CloneOf(request)
	request.Envelope = resumable(request.Envelope)
	defer c.hangUp(ctx, request.Envelope)
	return c.Persist(ctx, func() (*pb.InvokeResponse, error) { return c.Tools.Invoke(ctx, request) })
}

// Write sends bytes to a session's stdin, once.
func (c *Client) Write(ctx context.Context, request *pb.WriteRequest) error {
	request = proto.CloneOf(request)
	request.IdempotencyKey = cmp.Or(request.IdempotencyKey, rand.Text())
	_, err := c.Persist(ctx, func() (*pb.WriteResponse, error) { return c.Process.Write(ctx, request) })
	return err
}

// Watch passes events to a function until that or the stream fails.
func (c *Client) Watch(ctx context.Context, request *pb.WatchEventsRequest, handle func(*pb.WatchEventsResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Process.WatchEvents(ctx, request)
	for err == nil {
		var event *pb.WatchEventsResponse
		if event, err = stream.Recv(); err == nil {
			err = handle(event)
		}
	}
	return err
}

// hangUp tells the gateway that a cancelled call is not coming back.
func (c *Client) hangUp(call context.Context, envelope *pb.Envelope) {
	if c.remote && call.Err() != nil && envelope.IdempotencyKey == "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(call), time.Second)
		defer cancel()
		// If this fails, the gateway finds out by waiting.
		_, _ = c.Exec.Cancel(ctx, &pb.CancelRequest{Envelope: envelope})
	}
}

// resumable gives a call a key, so that repeating it can't run a command twice.
func resumable(envelope *pb.Envelope) *pb.Envelope {
	if envelope == nil {
		envelope = &pb.Envelope{}
	}
	if envelope.IdempotencyKey == "" && envelope.ResumeKey == "" {
		// The time in front keeps the gateway's index of keys in order.
		envelope.ResumeKey = fmt.Sprintf("%x%s", time.Now().UnixMilli(), rand.Text()[:16])
	}
	return envelope
}
