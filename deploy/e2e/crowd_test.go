//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

// upWithin starts the services under a limit of the shell's ulimit.
func upWithin(w *harness.World, limit string) {
	w.Prepare = func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", "ulimit " + limit + ` && exec "$@"`, "sh"}, cmd.Args...)
	}
	w.Up()
	w.Prepare = nil
}

// linger opens a connection, sends a text, and leaves it open until the test ends.
func linger(w *harness.World, address, text string) net.Conn {
	w.T.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(address, "http://"))
	w.Must(err)
	w.T.Cleanup(func() { _ = conn.Close() })
	_, _ = conn.Write([]byte(text)) // It may have had to make room already.
	return conn
}

// lingerAfter is linger for a request that must be answered, of whose answer it reads only the first line.
func lingerAfter(w *harness.World, address, path, headers string) {
	w.T.Helper()
	conn := linger(w, address, fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", path, strings.TrimPrefix(address, "http://"), headers))
	w.Must(conn.SetReadDeadline(time.Now().Add(90 * time.Second)))
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, " 200 ") {
		w.T.Fatalf("%s: %q, %v", path, line, err)
	}
}

func TestIdleClientsStarveNobody(t *testing.T) {
	const descriptors = 256
	w := newWorld(t)
	upWithin(w, fmt.Sprint("-n ", descriptors))
	state, visitor, greedy := w.State(), w.SignIn(), w.Token("greedy")
	console, _ := url.Parse(visitor.Base)
	session := fmt.Sprintf("Reins-Proof: %s\r\nCookie: %s\r\n", visitor.Proof, visitor.Jar.Cookies(console)[0])
	bearer, certificate := "Authorization: Bearer "+greedy+"\r\n", credential(w, identity.ID{Role: identity.Agent, Name: "certified"})
	// A call that is in progress must outlast all that follows.
	terminal := w.Start("cat", args{"pty": true})
	waiting, err := w.GRPC().Process.Attach(t.Context(), &pb.AttachRequest{SessionId: terminal})
	w.Must(err)
	_, err = waiting.Recv()
	w.Must(err)
	ask(w, "true", args{"ask": "always"})

	for _, crowd := range []func(){
		func() { lingerAfter(w, w.URL(), "/events", bearer) },
		func() {
			linger(w, w.URL(), "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"+bearer+"\r\n{")
		},
		func() { lingerAfter(w, visitor.Base, "/api/approvals/events", session) },
		func() {
			conns := callers{}
			conns.add(w, "", state.Gateway.GRPC, certificate)
			_, err := pb.NewProcessServiceClient(conns[""]).List(t.Context(), &pb.ListRequest{}, grpc.WaitForReady(true))
			w.Must(err)
		},
		func() {
			lingerAfter(w, w.URL(), "/healthz", "")
			lingerAfter(w, visitor.Base, "/signin", "")
		},
	} {
		for range descriptors {
			crowd()
		}
		w.Exec("echo well", args{"yieldMs": hung.Milliseconds()}).Exited(0, "well\n")
	}
	for address, use := range map[string]func(){
		state.Gateway.GRPC:  func() { w.CLI("exec", "--", "true") },
		state.Approver.GRPC: func() { w.CLI("approvals", "list") },
		w.URL():             func() { w.Call("nodes").OK() },
		visitor.Base:        func() { lingerAfter(w, visitor.Base, "/api/me", session) },
	} {
		for range descriptors {
			linger(w, address, "")
		}
		use()
	}
	stillWorks(w)
	if page := w.SignIn().Fetch("/api/runs"); page.Code != http.StatusOK {
		t.Errorf("the console answers %+v", page)
	}
	w.Process("kill", terminal).OK()
	for ended := false; !ended; {
		message, err := waiting.Recv()
		w.Must(err)
		ended = message.GetFinished() != nil
	}
}

// tryOpenCalls opens calls whose requests never come, which no handler sees.
func tryOpenCalls(w *harness.World, id identity.ID, method string, most int) {
	conns := callers{}
	conns.add(w, "", w.State().Gateway.GRPC, credential(w, id))
	ctx, hangUp := context.WithCancel(w.T.Context())
	open := func() grpc.ClientStream {
		stream, err := conns[""].NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method, grpc.WaitForReady(true))
		w.Must(err)
		return stream
	}
	for range most {
		open()
	}
	if err := open().RecvMsg(&pb.ListResponse{}); status.Code(err) != codes.ResourceExhausted {
		w.T.Errorf("one more call of %v: %v", id, err)
	}
	w.Exec("echo well", args{"yieldMs": hung.Milliseconds()}).Exited(0, "well\n")
	hangUp()
	w.Await("room for a call", func() bool {
		return status.Code(conns[""].Invoke(w.T.Context(), method, &pb.ListRequest{}, &pb.ListResponse{})) != codes.ResourceExhausted
	})
}

func TestAStrangersOpenCallsAreBounded(t *testing.T) {
	w := newWorld(t)
	w.Up()
	tryOpenCalls(w, identity.ID{}, pb.PairingService_Renew_FullMethodName, 8)
}

func TestAnAgentsStalestMCPSessionMakesRoom(t *testing.T) {
	w := newWorld(t)
	open := func(agent string) string { return openMCPSession(w, w.Token(agent)).Header.Get("Mcp-Session-Id") }
	lives := func(agent, session string) bool {
		return postMCP(w, w.Token(agent), session, `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Code != http.StatusNotFound
	}
	other, used, stale := open("other"), open("main"), open("main")
	lives("main", used)
	for range 1024 - 1 {
		open("main")
	}
	w.Await("the stalest session's end", func() bool { return !lives("main", stale) })
	if !lives("main", used) || !lives("other", other) {
		t.Error("another session has ended")
	}
}
