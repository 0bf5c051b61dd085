// Package rpc holds what all gRPC connections of Reins share: mutual TLS,
// keepalives, interceptors and the table of who may call what. Errors that
// reach a caller are gRPC statuses, whichever door they leave by.
package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const (
	// maxMessageBytes is above the largest request that limits.requestBytes can admit.
	maxMessageBytes = 65 << 20
	// Fixed windows spare each exchange the pings with which gRPC would size them.
	streamWindow = 4 << 20
	connWindow   = 16 << 20
	// Clients ping less often than servers tolerate.
	pingEvery     = 20 * time.Second
	pingTolerated = 5 * time.Second
	pingTimeout   = 10 * time.Second
	// bulkPingTimeout lets a slow network first carry the megabytes that TCP holds ahead of a ping.
	bulkPingTimeout = 5 * time.Minute
	// Handlers on standing goroutines don't grow a new stack for each call.
	streamWorkers = 32
)

// NewServer returns a server with health checks, on which every call is checked against the role
// table. Interceptors among the outer options see its refusals, and inner ones know the caller.
func NewServer(config *tls.Config, admit Admit, log hclog.Logger, outer, inner []grpc.ServerOption) *grpc.Server {
	return newServer(config, admit.authorize, log, append(publicOptions(), outer...), inner)
}

func newServer(config *tls.Config, authorize auth.AuthFunc, log hclog.Logger, outer, inner []grpc.ServerOption) *grpc.Server {
	recovered := recovery.WithRecoveryHandler(func(cause any) error {
		log.Error("handler panicked", "cause", cause, "stack", string(debug.Stack()))
		return status.Error(codes.Internal, "internal error: see the service's log")
	})
	unary := []grpc.UnaryServerInterceptor{recovery.UnaryServerInterceptor(recovered), auth.UnaryServerInterceptor(authorize)}
	stream := []grpc.StreamServerInterceptor{recovery.StreamServerInterceptor(recovered), auth.StreamServerInterceptor(authorize)}
	if log.IsDebug() {
		calls := logging.LoggerFunc(func(_ context.Context, _ logging.Level, message string, fields ...any) {
			log.Debug(message, fields...)
		})
		finished := logging.WithLogOnEvents(logging.FinishCall)
		unary = append(unary, logging.UnaryServerInterceptor(calls, finished))
		stream = append(stream, logging.StreamServerInterceptor(calls, finished))
	}
	server := grpc.NewServer(slices.Concat(outer, []grpc.ServerOption{
		grpc.Creds(explainingCredentials{batching{credentials.NewTLS(config)}}),
		grpc.ChainUnaryInterceptor(unary...),
		grpc.ChainStreamInterceptor(stream...),
		grpc.ConnectionTimeout(pingTimeout),
		// No pings: they would cut off a caller that is only suspended. TCP notices one that has gone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: math.MaxInt64}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingTolerated, PermitWithoutStream: true}),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.WaitForHandlers(true),
	}, bulkServerOptions(), inner)...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	return server
}

// WithPings makes a connection break when its server stops answering, for a client that loses nothing by redialing.
func WithPings() grpc.DialOption {
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: pingTimeout})
}

// WithPatientPings is WithPings for a connection that floods. Something else must notice a dead network.
func WithPatientPings() grpc.DialOption {
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: bulkPingTimeout})
}

// Dial returns a connection that is made on first use and remade when it
// breaks. It asks for the address each time, since a restarted service may
// have moved.
func Dial(address func() (string, error), config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return DialBy(func(ctx context.Context) (net.Conn, error) {
		target, err := address()
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "tcp", target)
	}, config, options...)
}

// DialBy is Dial over any transport on this machine.
func DialBy(connect func(context.Context) (net.Conn, error), config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return dial("reins", config, 300*time.Millisecond, append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return connect(ctx) })))
}

// DialRemote is Dial for a service on another machine. It goes through $HTTPS_PROXY, and redials less eagerly.
func DialRemote(address string, config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	if err := CheckAddress(address); err != nil {
		return nil, err
	}
	return dial(address, config, 5*time.Second, options)
}

// CheckAddress refuses what DialRemote would.
func CheckAddress(address string) error {
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.ContainsAny(address, "/?# ") {
		return fmt.Errorf("the gateway's address must be host:port, not %q", address)
	}
	return nil
}

func dial(target string, config *tls.Config, maxDelay time.Duration, options []grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+target, append(append(options, bulkDialOptions()...),
		grpc.WithTransportCredentials(batching{credentials.NewTLS(config)}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: maxDelay / 30, Multiplier: 1.6, Jitter: 0.2, MaxDelay: maxDelay},
			MinConnectTimeout: pingTimeout,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithDisableRetry(),
	)...)
}
