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
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const (
	// connectPatience is how long a gateway that holds its lock may take to answer.
	connectPatience = 5 * time.Second
	// resumePatience is shorter than the time for which a restarted gateway waits for a caller.
	resumePatience = 20 * time.Second
	retryEvery     = 20 * time.Millisecond
)

// Client is a connection to a gateway. It is safe for concurrent use.
type Client struct {
	Exec    pb.ExecServiceClient
	Process pb.ProcessServiceClient
	Tools   pb.ToolServiceClient
	Admin   pb.AdminServiceClient

	conn *grpc.ClientConn
	// remote says that the gateway waits a while for this client when a call of its breaks off.
	remote bool
	// revive starts the services that are not running, for a call that began at the given time. It may be nil.
	revive func(context.Context, time.Time) error
}

// Options are for [Local].
type Options struct {
	// Home is the state folder. The default is $REINS_HOME, or ~/.reins.
	Home home.Dir
	// Agent is the agent to act as. The default is "main".
	Agent string
	// NoStart leaves services that are not running alone.
	NoStart bool
	// BareEnv starts them without the variables that are particular to this program.
	BareEnv bool
}

// Local connects to this machine's gateway as its operator, and starts the
// services if they are not running.
func Local(ctx context.Context, options Options) (*Client, error) {
	dir := options.Home
	if dir == "" {
		var err error
		if dir, err = home.Find(); err != nil {
			return nil, err
		}
	}
	var extra []grpc.DialOption
	if options.Agent != "" {
		agent, err := identity.ParseName(options.Agent)
		if err != nil {
			return nil, fmt.Errorf("agent: %w", err)
		}
		extra = append(extra, grpc.WithPerRPCCredentials(actAs(agent)))
	}
	c, err := dial(daemon.Gateway.Address(dir), identity.LocalFiles(dir.Identity(), identity.Operator), extra...)
	if err != nil || options.NoStart {
		return c, err
	}
	c.revive = func(ctx context.Context, began time.Time) error {
		if daemon.StoppedSince(dir, began) && !daemon.Gateway.Running(dir) {
			return errors.New("the services were stopped by `reins down`")
		} else if options.BareEnv {
			return daemon.Up(ctx, dir, daemon.BareEnv())
		}
		return daemon.Up(ctx, dir, os.Environ())
	}
	err = c.reconnect(ctx, time.Now(), time.Now().Add(connectPatience))
	if err == nil && c.conn.GetState() == connectivity.Connecting {
		err = fmt.Errorf("the gateway (pid %d) does not answer: see %s", daemon.Gateway.Info(dir).Pid, daemon.Gateway.LogFile(dir))
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// Dial returns a client of the gateway at host:port, with a credential such as
// `reins cert issue` writes. It connects on first use.
func Dial(address string, credential identity.Files) (*Client, error) {
	c, err := dial(func() (string, error) { return address, nil }, credential)
	if err == nil {
		c.remote = true
	}
	return c, err
}

func dial(address func() (string, error), credential identity.Files, options ...grpc.DialOption) (*Client, error) {
	conn, err := rpc.Dial(address, credential.ClientTLS(identity.Gateway), options...)
	if err != nil {
		return nil, err
	}
	return &Client{
		Exec: pb.NewExecServiceClient(conn), Process: pb.NewProcessServiceClient(conn),
		Tools: pb.NewToolServiceClient(conn), Admin: pb.NewAdminServiceClient(conn), conn: conn,
	}, nil
}

// Close ends the client's calls, and with them its foreground commands.
func (c *Client) Close() error { return c.conn.Close() }

type actAs string

func (a actAs) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{rpc.AgentHeader: string(a)}, nil
}

func (actAs) RequireTransportSecurity() bool { return true }

// reconnect waits for a connection. At the deadline it returns nil, and leaves
// it to the next call to say what is wrong.
func (c *Client) reconnect(ctx context.Context, began, deadline time.Time) error {
	for time.Now().Before(deadline) {
		if c.revive != nil {
			if err := c.revive(ctx, began); err != nil {
				return err
			}
		}
		c.conn.Connect()
		c.conn.ResetConnectBackoff()
		bounded, cancel := context.WithTimeout(ctx, retryEvery)
		state := c.conn.GetState()
		for state != connectivity.Ready && c.conn.WaitForStateChange(bounded, state) {
			state = c.conn.GetState()
		}
		cancel()
		if state == connectivity.Ready || state == connectivity.Shutdown || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// Persist repeats a call that a broken connection cut off, for as long as a
// gateway takes to restart. The call must be safe to repeat.
func Persist[T any](ctx context.Context, c *Client, call func() (T, error)) (T, error) {
	var deadline time.Time
	for began := time.Now(); ; {
		connected, tried := c.conn.GetState() == connectivity.Ready, time.Now()
		result, err := call()
		if !rpc.IsDisconnect(err) {
			return result, err
		}
		// A gateway that was never reached is not restarting: its address or a certificate is wrong.
		if deadline.IsZero() && (connected || c.revive != nil) || connected && time.Since(tried) > time.Second {
			deadline = time.Now().Add(resumePatience)
		}
		if time.Now().After(deadline) {
			return result, err
		}
		if err := c.reconnect(ctx, began, deadline); err != nil {
			return result, err
		}
	}
}

// Run runs a command until it ends or yields.
func (c *Client) Run(ctx context.Context, request *pb.ExecRequest) (*pb.Run, error) {
	request = proto.CloneOf(request)
	request.Envelope = resumable(request.Envelope)
	defer c.hangUp(ctx, request.Envelope)
	response, err := Persist(ctx, c, func() (*pb.ExecResponse, error) { return c.Exec.Exec(ctx, request) })
	return response.GetRun(), err
}

// Invoke calls a tool with JSON arguments, as a model would.
func (c *Client) Invoke(ctx context.Context, tool, argsJSON string, envelope *pb.Envelope) (*pb.InvokeResponse, error) {
	request := &pb.InvokeRequest{Tool: tool, ArgsJson: argsJSON, Envelope: resumable(proto.CloneOf(envelope))}
	defer c.hangUp(ctx, request.Envelope)
	return Persist(ctx, c, func() (*pb.InvokeResponse, error) { return c.Tools.Invoke(ctx, request) })
}

// Write sends bytes to a session's stdin, once.
func (c *Client) Write(ctx context.Context, request *pb.WriteRequest) error {
	request = proto.CloneOf(request)
	request.IdempotencyKey = cmp.Or(request.IdempotencyKey, rand.Text())
	_, err := Persist(ctx, c, func() (*pb.WriteResponse, error) { return c.Process.Write(ctx, request) })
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
