// Package httpdoor is the gateway's HTTP door: bearer tokens in front of the
// tools and their events. It holds no logic of either.
package httpdoor

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/replicas"
	"github.com/reins/reins/gateway/tokens"
	"github.com/reins/reins/gateway/tools"
	"github.com/reins/reins/gateway/workloads"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/seats"
	"github.com/reins/reins/services/traceparent"
)

// Door is what the routes depend on.
type Door struct {
	Tools     *tools.Service
	Commands  *commands.Service
	Tokens    *tokens.Tokens
	Workloads *workloads.Service
	Settings  func() *config.Config
	Log       hclog.Logger
	// Replicas is nil for a gateway that has none.
	Replicas *replicas.Router

	open seats.Calls
}

// NewServer returns a server for the door's routes.
func (d *Door) NewServer() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("/tools/invoke", d.guard(d.invoke, http.MethodPost))
	mux.Handle("/mcp", d.Replicas.BySession(d.guard(d.mcp(), http.MethodPost, http.MethodGet, http.MethodDelete)))
	mux.Handle("/events", d.guard(d.events, http.MethodGet))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, response{OK: true})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, status.Error(codes.NotFound, "no such path: use POST /tools/invoke, GET /events or /mcp"))
	})
	return rpc.NewWebServer(mux, d.Log)
}

// guard checks origin, method and token, and turns a handler's error into the reply.
func (d *Door) guard(handle func(http.ResponseWriter, *http.Request) error, methods ...string) http.HandlerFunc {
	allowed := strings.Join(methods, ", ")
	return func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" {
			if !slices.Contains(d.Settings().Gateway.HTTPOrigins, origin) {
				d.refuse(w, r, rpc.Denied("requests from the origin %.100q are refused: see gateway.httpOrigins", origin))
				return
			}
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Vary", "Origin")
			w.Header().Set("Access-Control-Expose-Headers", "Mcp-Session-Id, Retry-After")
			if r.Method == http.MethodOptions {
				w.Header().Set("Access-Control-Allow-Methods", allowed)
				w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		if !slices.Contains(methods, r.Method) {
			w.Header().Set("Allow", allowed)
			reply(w, http.StatusMethodNotAllowed, response{Error: &failure{"invalid_request", "this path takes " + allowed}})
			return
		}
		if bearer(r) == "" {
			fail(w, status.Error(codes.Unauthenticated, "send the header `Authorization: Bearer TOKEN`, with a token from `reins token create --agent ID`"))
			return
		}
		ctx, release, err := d.authenticate(r)
		if status.Code(err) == codes.Unavailable {
			fail(w, err)
			return
		} else if err != nil {
			d.refuse(w, r, err)
			return
		}
		defer release()
		caller := identity.CallerFrom(ctx).ID.String()
		if err := rpc.Serving(r, &d.open, caller); err != nil {
			fail(w, err)
			return
		}
		defer d.open.End(caller)
		ctx = traceparent.Parse(r.Header.Get(traceparent.Key)).Into(ctx)
		if err := handle(w, r.WithContext(ctx)); err != nil {
			if cause := context.Cause(ctx); cause != nil {
				err = cause
			}
			fail(w, err)
		}
	}
}

func (d *Door) authenticate(r *http.Request) (context.Context, context.CancelFunc, error) {
	if token := bearer(r); d.Workloads.Takes(token) {
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		return d.Workloads.Authenticate(r.Context(), token, address)
	}
	return d.Tokens.Authenticate(r.Context(), bearer(r))
}

// stillGood says whether the token of a request that has no end of its own would be taken again.
func (d *Door) stillGood(r *http.Request) bool {
	_, release, err := d.authenticate(r)
	if err == nil {
		release()
	}
	return err == nil
}

// refuse is fail for a foreign origin or a bad token, which the audit log is told of.
func (d *Door) refuse(w http.ResponseWriter, r *http.Request, err error) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	d.Commands.Audit.Refused(&pb.Actor{Address: address}, r.URL.Path, status.Convert(err).Message())
	fail(w, err)
}

func bearer(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

type response struct {
	OK     bool                `json:"ok"`
	Result *runview.ToolResult `json:"result,omitempty"`
	Error  *failure            `json:"error,omitempty"`
}

type failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func reply(w http.ResponseWriter, code int, body response) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
}

func fail(w http.ResponseWriter, err error) {
	code, kind := rpc.HTTPStatus(err)
	switch code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", strconv.Itoa(max(1, registry.RetryAfter(err))))
	}
	if errors.Is(err, context.Canceled) {
		// An error would say that nothing has started, and something may have.
		panic(http.ErrAbortHandler)
	}
	reply(w, code, response{Error: &failure{kind, status.Convert(err).Message()}})
}
