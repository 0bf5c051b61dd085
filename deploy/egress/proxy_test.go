package egress_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/sandbox"
)

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

func TestNamesAndTheirAddressesMustBothPass(t *testing.T) {
	r := newRig(t)
	var reached atomic.Int32
	address := r.serve(func(conn *net.TCPConn) { reached.Add(1); echo(conn) })
	port := strings.TrimPrefix(address, "127.0.0.1")

	r.want(r.connect("other.test"+port, ""), 403, `add "other.test`+port+`" to sandbox.allowHosts`)
	if names := r.noted(&r.lookedUp); names != "" {
		t.Errorf("looked up what is not listed: %s", names)
	}
	r.allow("*.test" + port)
	r.want(r.connect("app.test"+port, ""), 403, `loopback address of the gateway's machine: the operator can add "`+address+`"`)
	r.want(r.request("GET http://app.test"+port+"/ HTTP/1.1\r\nHost: x\r\n\r\n"), 403, "app.test"+port+", whose address")
	r.want(r.connect(address, ""), 403, address+", which is")
	r.want(r.connect("unknown.test"+port, ""), 502, "no such host")
	r.want(r.connect("app.test", ""), 400, "not HOST:PORT")
	r.want(r.request("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n"), 400, "whole http")

	r.allow("app.test"+port, address)
	c := r.connect("APP.test"+port, "x")
	if got, _ := c.rest.ReadByte(); got != 'x' || reached.Load() != 1 {
		t.Errorf("got %q, after %d connections", got, reached.Load())
	}
	// An open connection ends with its entry.
	r.allow(address)
	if _, err := c.rest.ReadByte(); err == nil || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("want a reset, got %v", err)
	}
}

func TestATunnelKeepsEveryByteAndHalfCloses(t *testing.T) {
	r := newRig(t)
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	for name, handle := range map[string]func(*net.TCPConn){
		"at once": echo,
		"after the end": func(conn *net.TCPConn) {
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
		},
	} {
		c := r.connect(r.serve(handle), string(sent[:100]))
		go func() { _, _ = c.Write(sent[100:]); _ = c.CloseWrite() }()
		if got, err := io.ReadAll(c.rest); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}

	// Here the server finishes first, and the client goes as soon as it has written.
	received := make(chan []byte, 1)
	c := r.connect(r.serve(func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		all, _ := io.ReadAll(conn)
		received <- all
	}), "")
	_, _ = io.ReadAll(c.rest)
	_, err := c.Write(sent)
	if r.must(errors.Join(err, c.Close())); !bytes.Equal(<-received, sent) {
		t.Error("the upload was cut")
	}
}

func TestAResetReachesTheOtherSide(t *testing.T) {
	r := newRig(t)
	c := r.connect(r.serve(func(conn *net.TCPConn) { _, _ = conn.Read(make([]byte, 1)); _ = conn.SetLinger(0) }), "")
	_, _ = c.Write([]byte("x"))
	if _, err := io.ReadAll(c.rest); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("want a reset, got %v", err)
	}

	var stopped atomic.Bool
	c = r.connect(r.serve(func(conn *net.TCPConn) { _, _ = io.Copy(conn, rand.Reader); stopped.Store(true) }), "")
	_, _ = c.rest.ReadByte()
	r.must(c.Close())
	r.await("the endless download to stop", stopped.Load)
}

func TestPlainHTTPGoesOnAsItCame(t *testing.T) {
	r := newRig(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintf(w, "%s %s %s %v %s", request.Method, request.Host, request.RequestURI, request.Header, body)
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	host := strings.Replace(address, "127.0.0.1", "app.test", 1)
	r.allow(host, address)
	const rest = " HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: keep-alive\r\nAuthorization: Basic eA==\r\nContent-Length: 2\r\n\r\nhi"
	r.want(r.request("POST http://"+host+"/a%2Fb//../c?x=1;y=%"+rest), 200, "POST "+host+" /a%2Fb//../c?x=1;y=% map[Authorization:[Basic eA==] Content-Length:[2]] hi")
}

func TestConnectionsAreBoundedAndGivenBack(t *testing.T) {
	r := newRig(t)
	address := r.serve(echo)
	var last client
	for range sandbox.MaxConnections {
		last = r.connect(address, "")
		r.want(last, 200, "")
	}
	r.want(r.connect(address, ""), 503, "256 connections")
	r.must(last.Close())
	r.await("room for another", func() bool { return r.connect(address, "").code == 200 })
}

func TestMalformedStreamsAreEnded(t *testing.T) {
	r := newRig(t)
	var port uint32
	_, err := fmt.Sscanf(r.serve(echo), "127.0.0.1:%d", &port)
	r.must(err)
	open := &pb.TunnelFrame{Open: &pb.TunnelOpen{Host: "127.0.0.1", Port: port}}
	for _, frames := range [][]*pb.TunnelFrame{{{Data: []byte("x")}}, {open, {Data: make([]byte, 1<<20)}}, {open, {Taken: 1}}} {
		stream, err := r.gateway.Dial(t.Context())
		r.must(err)
		for _, frame := range frames {
			r.must(stream.Send(frame))
		}
		for err == nil {
			var frame *pb.TunnelFrame
			if frame, err = stream.Recv(); len(frame.GetData()) > 0 {
				t.Fatal("the data was passed on")
			}
		}
	}
}
