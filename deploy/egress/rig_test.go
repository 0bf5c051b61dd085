// Package egress_test joins a sandbox's proxy to the gateway's end in one process, with a name server of its own.
// Every name that it knows leads to the loopback, where only the test's servers are asked for.
package egress_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/reins/reins/gateway/egress"
	"github.com/reins/reins/nodehost/sandboxnet"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 90 * time.Second

type rig struct {
	*testing.T
	proxy   string
	gateway pb.SandboxLinkServiceClient

	mu                          sync.Mutex
	entries, lookedUp, warnings []string
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) listen() *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.StreamInterceptor(auth.StreamServerInterceptor(func(ctx context.Context) (context.Context, error) {
		return identity.WithCaller(ctx, identity.Caller{ID: identity.ID{Role: identity.Sandbox, Name: "box"}}), nil
	})))
	pb.RegisterSandboxLinkServiceServer(server, &egress.Service{Sandboxes: r, Log: hclog.NewNullLogger(), Resolver: &net.Resolver{PreferGo: true, Dial: r.dialNames}})
	inward, inside := r.listen(), r.listen()
	go func() { _ = server.Serve(inward) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///"+inward.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	r.must(err)
	t.Cleanup(func() { _ = conn.Close() })
	r.proxy, r.gateway = inside.Addr().String(), pb.NewSandboxLinkServiceClient(conn)
	go (&sandboxnet.Proxy{Gateway: r.gateway, Warn: func(text string, _ func([]int) bool) { r.note(&r.warnings, text) }}).Serve(t.Context(), inside)
	return r
}

func (r *rig) note(list *[]string, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, text)
}

func (r *rig) noted(list *[]string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(*list, "\n")
}

func (r *rig) allow(entries ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = entries
}

func (r *rig) Alive(string) bool { return true }
func (*rig) Here(string) error   { return nil }

func (r *rig) AllowHosts(string) []string { return strings.Fields(r.noted(&r.entries)) }

// dialNames answers one query, as over TCP.
func (r *rig) dialNames(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		var size uint16
		var message dnsmessage.Message
		_ = binary.Read(far, binary.BigEndian, &size)
		query := make([]byte, size)
		if _, err := io.ReadFull(far, query); err != nil || message.Unpack(query) != nil {
			return
		}
		asked := message.Questions[0]
		r.note(&r.lookedUp, asked.Name.String())
		message.Response, message.RecursionAvailable = true, true
		if !slices.Contains([]string{"app.test.", "other.test."}, asked.Name.String()) {
			message.RCode = dnsmessage.RCodeNameError
		} else if asked.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: asked.Name, Class: asked.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
		}
		answer, _ := message.Pack()
		_, _ = far.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}()
	return near, nil
}

// serve starts a TCP server that the sandbox may reach, and returns its address.
func (r *rig) serve(handle func(*net.TCPConn)) string {
	listener := r.listen()
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); handle(conn) }()
		}
	}()
	r.note(&r.entries, listener.Addr().String())
	return listener.Addr().String()
}

// client is a connection to the proxy that has had its answer. Reading goes on after that.
type client struct {
	*net.TCPConn
	rest *bufio.Reader
	code int
	body string
}

func (r *rig) request(text string) client {
	r.Helper()
	conn, err := net.Dial("tcp", r.proxy)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	r.must(err)
	c := client{TCPConn: conn.(*net.TCPConn), rest: bufio.NewReader(conn)}
	response, err := http.ReadResponse(c.rest, nil) //nolint:bodyclose // After a CONNECT the body is the tunnel.
	r.must(err)
	if c.code = response.StatusCode; c.code != http.StatusOK || !strings.HasPrefix(text, http.MethodConnect) {
		body, err := io.ReadAll(response.Body)
		r.must(err)
		c.body = string(body)
	}
	return c
}

func (r *rig) connect(target, early string) client {
	r.Helper()
	return r.request(fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n%s", target, early))
}

func (r *rig) want(c client, code int, words string) {
	r.Helper()
	if c.code != code || !strings.Contains(c.body, words) {
		r.Fatalf("want %d with %q, got %d %q", code, words, c.code, c.body)
	} else if code != http.StatusOK && !strings.Contains(r.noted(&r.warnings), words) {
		r.Fatalf("no warning has %q", words)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}
