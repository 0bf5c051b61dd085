package httpdoor

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/mcpserver"
	"github.com/reins/reins/services/rpc"
)

const (
	// mcpIdleTimeout frees the sessions of clients that left without a word.
	mcpIdleTimeout = 24 * time.Hour
	requestKey     = "request"
	sessionHeader  = "Mcp-Session-Id"
)

// mcp serves streamable HTTP, behind the guard.
func (d *Door) mcp() func(http.ResponseWriter, *http.Request) error {
	server := mcpserver.New(nearGateway{d}, d.Replicas.NewSessionID, func(extra *mcp.RequestExtra) (context.Context, *pb.Envelope) {
		r := extra.TokenInfo.Extra[requestKey].(*http.Request)
		named := cmp.Or(r.URL.Query().Get("sessionKey"), identity.CallerFrom(r.Context()).SessionKey)
		return r.Context(), &pb.Envelope{SessionKey: rpc.Text(named), Channel: channel(r)}
	})
	streamable := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		SessionTimeout: mcpIdleTimeout,
		// The guard checks origins, and a proxy on this machine brings other host names. The body is bounded below.
		DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	})
	// This is how the SDK ties a session to its owner, and hands a request to a tool.
	handler := auth.RequireBearerToken(func(ctx context.Context, _ string, r *http.Request) (*auth.TokenInfo, error) {
		caller := identity.CallerFrom(ctx)
		return &auth.TokenInfo{
			UserID: caller.Confinement + "/" + caller.AgentID + "/" + caller.SessionKey, Expiration: time.Now().Add(time.Hour), Extra: map[string]any{requestKey: r},
		}, nil
	}, nil)(streamable)
	open := &sessions{server: server, usedAt: map[string]map[string]time.Time{}}
	return func(w http.ResponseWriter, r *http.Request) error {
		limit := d.Settings().Limits.RequestBytes
		body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
		if err != nil {
			return rpc.Invalid("the request's body did not arrive: %v", err)
		} else if len(body) > limit {
			return refuseCall(w, io.MultiReader(bytes.NewReader(body), r.Body), rpc.TooLarge("the request", "requestBytes", limit))
		}
		if err := http.NewResponseController(w).SetReadDeadline(time.Time{}); err != nil {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		agent, session := identity.CallerFrom(r.Context()).AgentID, r.Header.Get(sessionHeader)
		open.used(agent, session)
		handler.ServeHTTP(w, r)
		if id := w.Header().Get(sessionHeader); session == "" && id != "" {
			open.began(agent, id)
		}
		return nil
	}
}

// refuseCall answers a tool call with a tool error, since an HTTP error ends some
// clients' connection and reaches no model. For any other message it returns why.
func refuseCall(w http.ResponseWriter, message io.Reader, why error) error {
	answer, ok := mcpserver.Refusal(message, status.Convert(why).Message())
	if !ok {
		return why
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer)
	return nil
}
