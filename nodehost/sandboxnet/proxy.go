// Package sandboxnet is the network of a sandbox, from inside: an HTTP proxy whose connections
// the gateway makes, and the far end of `reins sandbox forward`. It decides nothing.
package sandboxnet

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/tunnel"
)

const (
	// idlePatience is for a connection between requests, on either side.
	idlePatience = 30 * time.Second
	// maxIdle is how many of the sandbox's connections plain HTTP keeps for later requests.
	maxIdle        = 16
	maxHeaderBytes = 64 << 10
)

// Proxy serves CONNECT and plain HTTP.
type Proxy struct {
	Gateway pb.SandboxLinkServiceClient
	// Warn is told why a request failed, before its client is. Holds says whether that client is among some processes.
	Warn func(text string, holds func(pids []int) bool)
}

// Serve takes requests until ctx ends, and then closes the listener and every connection.
func (p *Proxy) Serve(ctx context.Context, listener *net.TCPListener) {
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{
		DisableCompression: true, IdleConnTimeout: idlePatience, MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, MaxResponseHeaderBytes: 16 * maxHeaderBytes,
		// A connection outlasts the request that it was made for.
		DialContext: func(_ context.Context, _, target string) (net.Conn, error) {
			opened, err := p.open(ctx, target)
			if err != nil {
				return nil, err
			}
			near, far := net.Pipe()
			go opened.Carry(far)
			return near, nil
		},
	}
	plain := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: p.fail,
		// The query goes on as it was written.
		Rewrite: func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
	}
	server := &http.Server{
		ReadHeaderTimeout: idlePatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case request.Method == http.MethodConnect:
				p.connect(w, request)
			case request.URL.Host != "" && (request.URL.Scheme == "http" || request.URL.Scheme == "https"):
				// The answer may begin before the body has ended.
				_ = http.NewResponseController(w).EnableFullDuplex()
				plain.ServeHTTP(w, request)
			default:
				p.fail(w, request, rpc.Invalid("the sandbox's proxy takes only CONNECT and whole http or https URLs"))
			}
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	// Beyond the gateway's limit there is room to say so.
	_ = server.Serve(&boundedListener{listener, ctx, make(chan struct{}, 2*sandbox.MaxConnections)})
}

func (p *Proxy) open(ctx context.Context, target string) (*tunnel.Tunnel, error) {
	host, portText, splitErr := net.SplitHostPort(target)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if cmp.Or(splitErr, portErr) != nil {
		return nil, rpc.Invalid("the sandbox can't connect to %.100q, which is not HOST:PORT", target)
	}
	return tunnel.Open(ctx, p.Gateway.Dial, &pb.TunnelOpen{Host: rpc.Text(host), Port: uint32(port)})
}

func (p *Proxy) connect(w http.ResponseWriter, request *http.Request) {
	opened, err := p.open(request.Context(), request.Host)
	if err != nil {
		p.fail(w, request, err)
		return
	}
	defer opened.Close()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	client := conn.(*clientConn)
	client.early, _ = buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // Carry notices a client that has gone.
	opened.Carry(client)
}

// fail also warns the run, since most programs show no body of a proxy's answer.
func (p *Proxy) fail(w http.ResponseWriter, request *http.Request, err error) {
	if request.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	failure, fromGateway := status.FromError(err)
	if fromGateway {
		proxy := request.Context().Value(http.LocalAddrContextKey).(net.Addr)
		p.Warn(failure.Message(), holder(request.RemoteAddr, proxy.String()))
	}
	code := map[codes.Code]int{
		codes.PermissionDenied: http.StatusForbidden, codes.InvalidArgument: http.StatusBadRequest, codes.ResourceExhausted: http.StatusServiceUnavailable,
	}[failure.Code()]
	w.Header().Set("Connection", "close")
	http.Error(w, "reins: "+failure.Message(), cmp.Or(code, http.StatusBadGateway))
}
