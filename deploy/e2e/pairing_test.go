//go:build unix

package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
)

func wantExit(w *harness.World, node *stack.Node, words string) {
	w.T.Helper()
	w.Await("the node to exit", func() bool {
		select {
		case <-node.Exited:
			return true
		default:
			return false
		}
	})
	if !strings.Contains(node.Log(), words) {
		w.T.Errorf("want %q in:\n%s", words, node.Log())
	}
}

func refusedJoin(w *harness.World, words string, args ...string) {
	w.T.Helper()
	node := w.NewNode()
	w.Must(node.Start(args...))
	wantExit(w, node, words)
}

func membershipOf(w *harness.World, node *stack.Node) *pairing.Membership {
	w.T.Helper()
	membership, err := pairing.Load(home.Dir(node.Home).Paired())
	w.Must(err)
	return membership
}

func TestBadJoinsSayWhatToDo(t *testing.T) {
	w := newWorld(t)
	paired := w.Try(nil, "pair", "--name", "laptop")
	code, short := strings.TrimSpace(paired.Stdout), w.CLI("pair", "--ttl", "1s")
	if !strings.Contains(paired.Stderr, "grpcListen") {
		t.Errorf("no word on reaching a loopback gateway: %s", paired.Stderr)
	}
	refusedJoin(w, "reins pair")
	refusedJoin(w, "not a join code", "--join", "hello")
	refusedJoin(w, "mistyped or cut short", "--join", code[:len(code)-3])
	refusedJoin(w, "--mode", "--join", code, "--mode", "lax")
	refusedJoin(w, "reins login", "--join", w.CLI("pair", "--operator"))
	refusedCLI(w, "reins-node --join", "login", code)
	other := harness.New(t)
	other.Up()
	refusedJoin(w, "CA", "--join", code, "--gateway", other.State().Gateway.GRPC)

	// None of those has used the code up, and a mail program may wrap it.
	node := w.NewNode()
	w.Must(node.Start("--join", code[:40]+"\r\n "+code[40:]))
	w.Must(w.AwaitNode(node, "laptop"))
	refusedJoin(w, "has been used", "--join", code)
	refusedCLI(w, "is taken", "pair", "--name", "Laptop")
	refusedJoin(w, "choose another with --name", "--join", w.CLI("pair"), "--name", "laptop")
	time.Sleep(time.Second)
	refusedJoin(w, "has expired", "--join", short)

	// A service may be started with its used code for ever.
	node.Stop()
	w.Must(node.Start("--join", code))
	w.Must(w.AwaitNode(node, "laptop"))

	for range 10 {
		refusedJoin(w, "", "--join", short)
	}
	refusedJoin(w, "wait a minute", "--join", w.CLI("pair"))
	// A member at the same address still renews.
	w.Must(os.Remove(membershipOf(w, node).Files().Cert))
	w.Must(membershipOf(w, node).Renew(t.Context()))
	w.Exec("echo still", args{"node": "laptop"}).Exited(0, "still\n")
}

func TestReusableCodeEndsWhenCancelled(t *testing.T) {
	w := newWorld(t)
	code := w.CLI("pair", "--reusable", "--label", "role=web")
	for _, name := range []string{"a", "b"} {
		node := w.NewNode()
		w.Must(node.Start("--join", code, "--name", name))
		w.Must(w.AwaitNode(node, name))
	}
	if nodes, err := w.Nodes("role=web"); err != nil || len(nodes) != 2 {
		t.Errorf("%v, %v", nodes, err)
	}
	_, row, _ := strings.Cut(w.CLI("pair", "--list"), "\n")
	w.CLI("pair", "--cancel", strings.Fields(row)[0])
	refusedJoin(w, "cancelled", "--join", code, "--name", "c")
}

func TestExpiredCertificateRenewsUntilRevoked(t *testing.T) {
	w := newWorld(t)
	node := w.Join(w.Share(w.NewNode()), "laptop")
	membership := membershipOf(w, node)
	files := membership.Files()
	authority, err := identity.OpenAuthority(home.Dir(w.Home).Identity())
	w.Must(err)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	w.Must(err)
	expired, err := authority.Issue(identity.ID{Role: identity.Node, Name: membership.ID}, pair.Leaf.PublicKey, -time.Hour)
	w.Must(err)
	wake := func() {
		node.Stop()
		w.Must(os.WriteFile(files.Cert, expired, 0o600))
		w.Must(node.Start())
	}
	wake()
	w.Must(w.AwaitNode(node, "laptop"))

	w.CLI("directive", "/exec", "worker=laptop")
	witness := w.NewWitness()
	session := w.Start(witness.Hold + "echo up; sleep 100")
	w.See(session, "up")
	w.CLI("nodes", "revoke", "laptop")
	w.Finish(session).Ended("failed", "lost")
	wantExit(w, node, "revoked")
	witness.Gone()
	w.Exec("touch stray").Refused(503, "no node")
	w.Absent("stray")

	wake()
	wantExit(w, node, "join again")
	w.Join(node, "laptop")
	w.Exec("echo back").Exited(0, "back\n")
}

func TestNodeDialsThroughAProxy(t *testing.T) {
	w := newWorld(t)
	w.Up()
	gateway := w.State().Gateway.GRPC
	var tunnels atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect || request.Host != "gateway.invalid:7000" {
			t.Errorf("the proxy got %s %s", request.Method, request.Host)
			return
		}
		far, err := net.Dial("tcp", gateway)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(out).Hijack()
		defer near.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	node := w.NewNode()
	node.Env = append(node.Env, "HTTPS_PROXY="+proxy.URL)
	w.Join(node, "behind", "--gateway", "gateway.invalid:7000")
	if got := w.CLI("exec", "--node", "behind", "--", "seq 100000 | tail -1"); got != "100000" || tunnels.Load() == 0 {
		t.Errorf("%q through %d tunnels", got, tunnels.Load())
	}
}

func TestRemoteLogins(t *testing.T) {
	w := newWorld(t)
	w.Pair("laptop")
	desk := harness.New(t)
	desk.CLI("login", w.CLI("pair", "--operator", "--name", "ana"), "--context", "work")
	if got := desk.CLI("exec", "--", "pwd"); got != w.Workspace {
		t.Errorf("ran in %s", got)
	}
	desk.CLI("nodes", "label", "laptop", "role=web")
	refusedCLI(desk, "current context", "context", "remove", "work")

	desk.CLI("login", w.CLI("pair", "--agent", "builder", "--name", "ci"), "--context", "bot")
	w.Config(`{agents: {entries: {builder: {tools: {exec: {mode: "deny"}}}}}}`)
	refusedCLI(desk, "deny", "exec", "--", "true")
	refusedCLI(desk, "builder", "exec", "--agent", "main", "--", "true")
	refusedCLI(desk, "agent", "pair")
	refusedCLI(desk, "agent", "nodes", "revoke", "laptop")
	if list := desk.CLI("nodes", "list"); !strings.Contains(list, "role=web") || strings.Contains(list, "ana") {
		t.Errorf("the agent sees:\n%s", list)
	}

	desk.CLI("context", "use", "work")
	for _, issue := range [][]string{{"pair", "--operator"}, {"token", "create"}, {"cert", "issue", "creds"}, {"import", "openclaw"}} {
		refusedCLI(desk, "machine", issue...)
	}
	witness := w.NewWitness()
	desk.CLI("call", "exec", string(args{"command": witness.Hold + "sleep 100", "background": true}.JSON()))
	w.Await("the command to start", witness.Alive)
	w.CLI("nodes", "revoke", "ana")
	w.Await("the login's command to end", func() bool { return !witness.Alive() })
	refusedCLI(desk, "revoked", "exec", "--", "true")
	desk.CLI("context", "use", "local")
	if got := desk.CLI("exec", "--", "pwd"); got != desk.Workspace {
		t.Errorf("ran in %s", got)
	}
}

func TestNodeSettingsAreCheckedAndNotInherited(t *testing.T) {
	w := newWorld(t)
	node := w.Pair("laptop", "--allow-remote-policy", "--mode", "ask")
	node.Stop()
	for words, flags := range map[string][]string{"host:port": {"--gateway", "127.0.0.1"}, "has joined as": {"--name", "other"}} {
		w.Must(node.Start(flags...))
		wantExit(w, node, words)
	}
	w.Must(node.Start())
	w.Must(w.AwaitNode(node, "laptop"))
	node.Stop()
	w.Join(node, "renamed")
	if now := membershipOf(w, node); now.RemotePolicy || now.Mode != "ask" || !strings.Contains(node.Log(), "replaces") {
		t.Errorf("after a new join: %+v", now)
	}

	sharing := w.NewNode()
	sharing.Env = w.Env
	w.Must(sharing.Start("--join", w.CLI("pair"), "--allow-remote-policy"))
	wantExit(w, sharing, "a gateway shares")
}

func TestCopiedNodeIsRefused(t *testing.T) {
	w := newWorld(t)
	node, clone := w.Pair("laptop"), w.NewNode()
	w.CLI("directive", "/exec", "worker=laptop")
	session := w.Start("read -r line")
	w.Must(os.CopyFS(home.Dir(clone.Home).Paired(), os.DirFS(home.Dir(node.Home).Paired())))
	w.Must(clone.Start())
	w.Await("the refusal", func() bool { return strings.Contains(clone.Log(), "a copy") })
	w.Process("write", session, args{"data": "\n"}).OK()
	w.Finish(session).Ended("completed", "exit")
}
