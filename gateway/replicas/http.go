package replicas

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// Invoke is for the HTTP and MCP doors, whose callers don't repeat a call. It gives one that
// it forwards a key, and so sees it through the death of the replica that runs it.
func (r *Router) Invoke(ctx context.Context, request *pb.InvokeRequest, here pb.ToolServiceServer, commands pb.ExecServiceServer) (response *pb.InvokeResponse, err error) {
	var keyed bool
	err = r.Route(ctx, true, func() (err error) {
		response, err = here.Invoke(ctx, request)
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		if request.Envelope.GetIdempotencyKey()+request.Envelope.GetResumeKey() == "" {
			request, keyed = proto.CloneOf(request), true
			request.Envelope.ResumeKey = rand.Text()
		}
		response, err = pb.NewToolServiceClient(conn).Invoke(rpc.OnBehalf(ctx), request)
		return err
	})
	if keyed && ctx.Err() != nil {
		// The caller is not coming back. If this fails, the other replica finds out by waiting.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = r.Cancel(ctx, &pb.CancelRequest{Envelope: request.Envelope}, commands)
	}
	return response, err
}

// Cancel is ExecService.Cancel on whichever replica has the run.
func (r *Router) Cancel(ctx context.Context, request *pb.CancelRequest, here pb.ExecServiceServer) (*pb.CancelResponse, error) {
	return &pb.CancelResponse{}, r.Route(ctx, true, func() error {
		_, err := here.Cancel(ctx, request)
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewExecServiceClient(conn).Cancel(rpc.OnBehalf(ctx), request)
		return err
	})
}

// NewSessionID returns the id of an MCP session, which names the replica that keeps it in memory.
func (r *Router) NewSessionID() string {
	if r == nil {
		return rand.Text()
	}
	return fmt.Sprint(rand.Text(), "-", r.replica.ID)
}

// BySession passes the requests of another replica's MCP sessions to it. A dead one's are unknown here, and their clients start again.
func (r *Router) BySession(here http.Handler) http.Handler {
	if r == nil {
		return here
	}
	transport := &http.Transport{TLSClientConfig: r.tls, TLSHandshakeTimeout: 5 * time.Second, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 32}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, keeper, _ := strings.Cut(request.Header.Get("Mcp-Session-Id"), "-")
		for _, peer := range r.replica.Peers() {
			if keeper == strconv.FormatInt(peer.ID, 10) {
				(&httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(out *httputil.ProxyRequest) {
					out.Out.URL.Scheme, out.Out.URL.Host = "https", portsOf(peer).HTTP
				}}).ServeHTTP(w, request)
				return
			}
		}
		here.ServeHTTP(w, request)
	})
}
