// Package mcpserver is the MCP door, over stdio and HTTP alike. It knows MCP and
// nothing about any one tool: the gateway describes and runs them.
package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/traceparent"
	"github.com/reins/reins/services/version"
)

// MaxMessage is above any limits.requestBytes. A call up to this size is read to
// its end and refused as a tool error, which leaves the connection working.
const MaxMessage = 128 << 20

const (
	// lastWithSessions is the last revision of MCP with connections, to which
	// conversations and exit notifications belong. Newer clients fall back to it.
	lastWithSessions = "2025-11-25"
	progressEvery    = 2 * time.Second
	cancelPatience   = 5 * time.Second
	// detailsKey is where a result's details are, in its _meta.
	detailsKey = "reins/details"
)

// Gateway is what the door needs of the gateway, near or far.
type Gateway interface {
	ListTools(context.Context, *pb.ListToolsRequest) (*pb.ListToolsResponse, error)
	Invoke(context.Context, *pb.InvokeRequest) (*pb.InvokeResponse, error)
	Cancel(context.Context, *pb.CancelRequest) (*pb.CancelResponse, error)
	// Watch returns only with an error.
	Watch(context.Context, *pb.WatchEventsRequest, func(*pb.WatchEventsResponse) error) error
}

// Origin returns a request's envelope, and a context that names its caller and
// ends when that hangs up. Without a session key, the connection gets one of its own.
type Origin func(*mcp.RequestExtra) (context.Context, *pb.Envelope)

type door struct {
	gateway Gateway
	origin  Origin

	mu          sync.Mutex
	connections map[*mcp.ServerSession]*connection
}

// New returns a server for any number of connections. NewSessionID is for HTTP, and may be nil.
func New(gateway Gateway, newSessionID func() string, origin Origin) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "reins", Title: "Reins", Version: version.String()}, &mcp.ServerOptions{
		GetSessionID:              newSessionID,
		Instructions:              "Run every shell command with exec, follow long ones with process, and edit files with apply_patch.",
		Capabilities:              &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Logging: &mcp.LoggingCapabilities{}}, //nolint:staticcheck // Logging is deprecated only after lastWithSessions.
		SupportedProtocolVersions: slices.DeleteFunc(mcp.SupportedProtocolVersions(), func(revision string) bool { return revision > lastWithSessions }),
	})
	d := &door{gateway: gateway, origin: origin, connections: map[*mcp.ServerSession]*connection{}}
	// Not AddTool: each agent has its own list, and the gateway checks the arguments.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			switch request := request.(type) {
			case *mcp.ListToolsRequest:
				return d.list(request)
			case *mcp.CallToolRequest:
				return d.call(ctx, request), nil
			case *mcp.ServerRequest[*mcp.InitializeParams]:
				// The SDK sends no notification until a level is set, and few clients set one.
				level := &mcp.ServerRequest[*mcp.SetLoggingLevelParams]{Session: request.Session, Params: &mcp.SetLoggingLevelParams{Level: "info"}} //nolint:staticcheck // Logging is deprecated only after lastWithSessions.
				if _, err := next(ctx, "logging/setLevel", level); err != nil {
					return nil, err
				}
				caller, envelope := d.origin(request.Extra)
				d.connect(caller, request.Session, envelope.SessionKey)
			}
			return next(ctx, method, request)
		}
	})
	return server
}

// connect returns a session's connection, which watches for exits until the session ends.
func (d *door) connect(caller context.Context, session *mcp.ServerSession, sessionKey string) *connection {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.connections[session]; known != nil {
		return known
	}
	c := &connection{session: session, sessionKey: cmp.Or(sessionKey, "mcp-"+strings.ToLower(rand.Text()[:10]))}
	d.connections[session] = c
	ctx, end := context.WithCancel(context.WithoutCancel(caller))
	go c.watch(ctx, d.gateway)
	go func() {
		_ = session.Wait()
		end()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.connections, session)
	}()
	return c
}

func (d *door) list(request *mcp.ListToolsRequest) (mcp.Result, error) {
	caller, _ := d.origin(request.Extra)
	response, err := d.gateway.ListTools(caller, &pb.ListToolsRequest{})
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	result := &mcp.ListToolsResult{Tools: []*mcp.Tool{}}
	for _, tool := range response.Tools {
		result.Tools = append(result.Tools, &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: json.RawMessage(tool.SchemaJson)})
	}
	return result, nil
}

func (d *door) call(wanted context.Context, request *mcp.CallToolRequest) *toolResult {
	caller, envelope := d.origin(request.Extra)
	c := d.connect(caller, request.Session, envelope.SessionKey)
	envelope = proto.CloneOf(envelope)
	envelope.SessionKey = cmp.Or(envelope.SessionKey, c.sessionKey)
	parent, _ := request.Params.Meta[traceparent.Key].(string)
	ctx, cancel := context.WithCancel(traceparent.Parse(parent).Into(caller))
	defer cancel()
	defer context.AfterFunc(wanted, cancel)()
	if request.Params.GetProgressToken() != nil {
		defer reportProgress(wanted, request)()
	}
	response, err := d.gateway.Invoke(ctx, &pb.InvokeRequest{Tool: request.Params.Name, ArgsJson: string(request.Params.Arguments), Envelope: envelope, OutputOnce: true})
	if ctx.Err() != nil || wanted.Err() != nil {
		d.stopKeyed(caller, wanted, request.Params.Arguments)
		return textResult("The call was cancelled.", true)
	} else if err != nil {
		return textResult(status.Convert(err).Message()+c.news(""), true)
	}
	var shown struct{ RunID, ExitReason string }
	if json.Unmarshal([]byte(response.DetailsJson), &shown) != nil || shown.ExitReason == "" {
		shown.RunID = ""
	}
	result := textResult(response.Text+c.news(shown.RunID), false)
	// Details go in _meta: given structured content, some clients show a model only that.
	result.Meta = mcp.Meta{detailsKey: json.RawMessage(response.DetailsJson)}
	return result
}

// toolResult stands in for mcp.CallToolResult, whose nested encoders each go over the whole output again.
type toolResult struct {
	mcp.ResultBase
	Content []runview.Content `json:"content"`
	IsError bool              `json:"isError,omitempty"`
}

func textResult(text string, failed bool) *toolResult {
	return &toolResult{Content: []runview.Content{{Type: "text", Text: text}}, IsError: failed}
}

// stopKeyed stops a command that its idempotency key would keep going, if its
// call was cancelled and not merely cut off.
func (d *door) stopKeyed(caller, wanted context.Context, arguments json.RawMessage) {
	var args struct {
		IdempotencyKey string `json:"idempotencyKey"`
	}
	if json.Unmarshal(arguments, &args) != nil || args.IdempotencyKey == "" {
		return
	}
	// Over HTTP, a client may drop the request first and send its cancellation after.
	select {
	case <-wanted.Done():
	case <-time.After(cancelPatience):
	}
	if errors.Is(context.Cause(wanted), context.Canceled) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), cancelPatience)
		defer cancel()
		// There is no one left to tell of a failure.
		_, _ = d.gateway.Cancel(ctx, &pb.CancelRequest{Envelope: &pb.Envelope{IdempotencyKey: args.IdempotencyKey}})
	}
}

// reportProgress keeps a client from timing out. After stop returns, no more is sent.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	done := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for waited := progressEvery; ; waited += progressEvery {
			select {
			case <-time.After(progressEvery):
			case <-done:
				return
			}
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: request.Params.GetProgressToken(), Progress: waited.Seconds(), Message: "Running for " + waited.String(),
			})
		}
	})
	return func() {
		close(done)
		reporting.Wait()
	}
}
