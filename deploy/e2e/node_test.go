//go:build unix

package e2e

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

func TestNodeConforms(t *testing.T) {
	w := newWorld(t)
	w.Join(w.Share(w.NewNode()), "laptop")
	w.Placement = args{"host": "node"}
	conformance.Run(t, conformance.Host{World: w, Kind: "node"})
}

func TestWorkerConforms(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {worker: "laptop"}}}`)
	w.Join(w.Share(w.NewNode()), "laptop")
	conformance.Run(t, conformance.Host{World: w, Kind: "node", Sessions: true})
}

func ranOn(reply harness.Reply, node *stack.Node) { reply.Exited(0, node.Workspace+"\n") }

func TestNodeSelection(t *testing.T) {
	w := newWorld(t)
	w.Exec("pwd", args{"host": "node"}).Refused(503, "reins pair")
	one := w.Pair("one")
	ranOn(w.Exec("pwd", args{"host": "node"}), one)
	two := w.Pair("two")
	w.Exec("pwd", args{"host": "node"}).Refused(400, "one, two")
	w.Exec("pwd", args{"node": "three"}).Refused(404, "one, two")
	ranOn(w.Exec("pwd", args{"node": "TWO"}), two)
	ranOn(w.Exec("pwd", args{"node": membershipOf(w, two).ID[:6]}), two)
	w.Exec("pwd", args{"host": "gateway", "node": "two"}).Exited(0, w.Workspace+"\n").Warned("node")
	reply := w.Exec("sleep 0.2; pwd", args{"node": "one", "background": true}).Warned("background")
	ranOn(reply.Check(reply.SessionID == "", "no session"), one)

	// A selector takes the idle node, and the conversation stays there.
	w.CLI("nodes", "label", "one", "role=web")
	w.CLI("nodes", "label", "two", "role=web")
	w.CLI("directive", "--session", "busy", "/exec", "worker=one")
	w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "busy", "args": args{"command": "sleep 100", "background": true}}).Running()
	ranOn(w.Exec("pwd", args{"node": "role=web"}), two)
	w.CLI("directive", "--session", "busy", "/stop")
	ranOn(w.Exec("pwd", args{"node": "role=web"}), two)
	w.CLI("nodes", "drain", "two")
	w.Exec("pwd", args{"node": "role=web"}).Refused(503, "draining")
	w.CLI("nodes", "resume", "two")

	w.Config(`{tools: {exec: {nodes: ["two"]}}}`)
	w.Exec("pwd", args{"node": "one"}).Refused(403, "tools.exec.nodes")
	ranOn(w.Exec("pwd", args{"host": "node"}).Warned("moved from node one"), two)
	list := w.Call("nodes").OK()
	list.Check(strings.Contains(list.Text, two.Workspace) && !strings.Contains(list.Text, one.Workspace), "only the allowed node")
}

func TestWorkerSessionOutlivesTheGateway(t *testing.T) {
	w := newWorld(t)
	node := w.Pair("laptop")
	w.CLI("directive", "/exec", "worker=laptop")
	w.Patch(nil, "*** Add File: note", "+there").OK()
	w.Absent("note")
	session := w.Start("cat note; read -r line; echo $line")
	w.See(session, "there")
	w.Crash(daemon.Gateway)
	w.Up()
	w.Must(w.AwaitNode(node, "laptop"))
	w.Process("write", session, args{"data": "again\n"}).OK()
	w.Finish(session).Ended("completed", "exit")
	w.See(session, "there\nagain\n")
	w.CLI("directive", "/exec", "worker=off")
	w.Exec("pwd").Exited(0, w.Workspace+"\n")
}

func TestNodePolicyIsItsOwn(t *testing.T) {
	w := newWorld(t)
	node := w.Join(w.Share(w.NewNode()), "laptop", "--mode", "ask")
	w.Placement = args{"node": "laptop"}
	// The gateway's rules mean nothing there, and it may not write the node's.
	w.CLI("policy", "allow", "touch")
	refusedCLI(w, "--allow-remote-policy", "policy", "allow", "--node", "laptop", "touch")
	decide := func(decision, file string) harness.Reply {
		replies := make(chan harness.Reply, 1)
		go func() { replies <- w.Exec("touch " + file) }()
		w.Await("a request", func() bool { return len(pending(w)) == 1 })
		w.Absent(file)
		id := pending(w)[0].ID
		if shown := w.CLI("approvals", "show", id); !strings.Contains(shown, "laptop") {
			t.Errorf("the node is not named:\n%s", shown)
		}
		w.CLI("approve", id, decision)
		return <-replies
	}
	if reply := decide("deny", "denied"); reply.ExitCode != nil {
		t.Errorf("ran: %v", reply)
	}
	w.Absent("denied")
	decide("allow-once", "once").Exited(0, "")

	// The floor is remembered.
	node.Stop()
	w.Must(node.Start("--allow-remote-policy"))
	w.Must(w.AwaitNode(node, "laptop"))
	decide("allow-once", "twice").Exited(0, "")
	w.CLI("policy", "allow", "--node", "laptop", "mkdir")
	w.Exec("mkdir made").Exited(0, "")
	if shown := w.CLI("policy", "show", "--node", "laptop"); !strings.Contains(shown, "mkdir") || !strings.Contains(shown, "--mode") || strings.Contains(shown, "touch") {
		t.Errorf("the node's policy:\n%s", shown)
	}

	w.Config(`{tools: {exec: {mode: "deny"}}}`)
	w.Exec("mkdir tightened").Refused(403)
	w.Config(`{}`)
	w.Must(node.Configure(`{tools: {exec: {mode: "deny"}}}`))
	w.Exec("mkdir refused").Refused(403, "the node's")
	w.Absent("tightened")
	w.Absent("refused")
}

func TestMisbehavingNodeHarmsNoOne(t *testing.T) {
	w := newWorld(t)
	w.Pair("good")
	w.CLI("directive", "/exec", "worker=good")
	session := w.Start("read -r line; echo $line")
	victim := w.Process("poll", session).OK().RunID
	bad := w.Pair("bad")
	bad.Stop()
	w.Await("its link to end", func() bool { return strings.Contains(w.CLI("nodes", "list", "bad"), "offline") })
	membership := membershipOf(w, bad)
	conn, err := rpc.DialRemote(membership.Gateway, membership.Files().ClientTLS(identity.Gateway))
	w.Must(err)
	defer conn.Close()

	hello := func(oldest, newest uint32, runs ...string) *pb.LinkRequest {
		return &pb.LinkRequest{Message: &pb.LinkRequest_Hello{Hello: &pb.Hello{OldestProtocol: oldest, Protocol: newest, Incarnation: "i", RunIds: runs}}}
	}
	finished := func(finished *pb.Finished) *pb.LinkRequest {
		return &pb.LinkRequest{Message: &pb.LinkRequest_Finished{Finished: finished}}
	}
	greet := hello(1, 1, victim)
	for _, c := range []struct {
		want     string
		messages []*pb.LinkRequest
	}{
		{"upgrade the gateway", []*pb.LinkRequest{hello(90, 99)}},
		{"upgrade reins-node", []*pb.LinkRequest{hello(0, 0)}},
		{"hello", []*pb.LinkRequest{{}}},
		{"unexpected", []*pb.LinkRequest{greet, {}}},
		{"unexpected", []*pb.LinkRequest{greet, greet}},
		{"not one of its own", []*pb.LinkRequest{greet, finished(&pb.Finished{RunId: victim, Outcome: &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_EXIT}})}},
		{"not one of its own", []*pb.LinkRequest{greet, {Message: &pb.LinkRequest_Started{Started: &pb.Started{RunId: victim, Pid: 1}}}}},
		{"more than", []*pb.LinkRequest{greet, finished(&pb.Finished{RunId: strings.Repeat("x", 5<<20)})}},
		{"larger than", []*pb.LinkRequest{greet, finished(&pb.Finished{RunId: strings.Repeat("x", 70<<20)})}},
	} {
		stream, err := pb.NewLinkServiceClient(conn).Link(t.Context())
		w.Must(err)
		for _, message := range c.messages {
			_ = stream.Send(message)
		}
		for err == nil {
			_, err = stream.Recv()
		}
		if !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %.200v", c.want, err)
		}
	}
	if _, err := pb.NewExecServiceClient(conn).ListNodes(t.Context(), &pb.ListNodesRequest{}); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a node listed the others: %v", err)
	}
	w.Process("write", session, args{"data": "unharmed\n"}).OK()
	w.Finish(session).Ended("completed", "exit")
	w.See(session, "unharmed")
}

func TestGatewayCannotLoosenANode(t *testing.T) {
	w := askingWorld(t)
	node := w.Join(w.Share(w.NewNode()), "laptop")
	w.CLI("directive", "/exec", "worker=laptop")
	closed := ask(w, "touch marker")
	w.Config(`{tools: {exec: {mode: "ask", nodes: []}}}`)
	w.CLI("approve", closed.ApprovalID, "allow-once")
	w.Finish(closed.SessionID).Denied("tools.exec.nodes")

	w.Config(askMode)
	w.NodeRules(node, `{version: 1, defaults: {security: "allowlist", ask: "off"}}`)
	w.Exec("touch marker").Refused(403)
	if shown := w.CLI("policy", "show", "--node", "laptop"); !strings.Contains(shown, "security allowlist, ask off") {
		t.Errorf("the node's policy:\n%s", shown)
	}
	w.Absent("marker")

	// The node's own CLI binds every agent, and starts no gateway.
	w.Config(`{}`)
	w.NodeRules(node, `{version: 1}`)
	_, err := node.Reins("policy", "deny", "uname")
	w.Must(err)
	refusedCLI(w, "uname", "exec", "--node", "laptop", "--agent", "other", "--", "uname")
	_, err = node.Reins("policy", "revoke", "uname")
	w.Must(err)
	w.CLI("exec", "--node", "laptop", "--", "uname")
	if _, err := node.Reins("policy", "check", "--", "uname"); err == nil || !strings.Contains(err.Error(), "--node laptop") || home.Dir(node.Home).HasGateway() {
		t.Errorf("check on the node: %v", err)
	}
	w.Must(node.Configure(`{tools: {deny: ["process"]}}`))
	w.Exec("true", args{"background": true}).Refused(403, "process")
}
