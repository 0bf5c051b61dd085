package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/store/testdb"
	"github.com/reins/reins/services/workload"
)

const mappedAccounts = `workloads: {serviceAccounts: {
	"apps/coder": {agent: "coder"}, "reins/build": {pool: "build", labels: {zone: "a"}}, "reins/edge": {pool: "edge", perNode: true}}}`

const onBuildPool = `tools: {exec: {host: "node", worker: "pool=build"}}, ` + mappedAccounts

// cluster is a gateway that has a Kubernetes API.
type cluster struct {
	*harness.World
	api     *harness.TokenReviews
	address string
}

func newCluster(t *testing.T, settings string) cluster {
	t.Helper()
	c := cluster{World: newWorld(t), api: harness.NewTokenReviews(t)}
	c.Env = append(c.Env, c.api.Env...)
	c.Config("{" + settings + "}")
	c.Up()
	c.address = c.State().Gateway.GRPC
	return c
}

// mount returns a folder with what a pod is given.
func (c cluster) mount(p harness.Projection) string {
	c.T.Helper()
	dir := c.T.TempDir()
	for _, path := range []string{"identity/ca.pem", "identity/approver/ticket.pub"} {
		content, err := os.ReadFile(filepath.Join(c.Home, path))
		c.Must(err)
		c.Must(os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o444))
	}
	c.Must(os.WriteFile(filepath.Join(dir, "token"), []byte(c.api.Issue(p)+"\n"), 0o644))
	return dir
}

func (c cluster) account(mount, pool string) workload.Account {
	return workload.Account{Gateway: c.address, TokenFile: filepath.Join(mount, "token"), Roots: filepath.Join(mount, "ca.pem"), Pool: pool}
}

// startPod runs a node of a pool, with the world's workspace and read-only rules.
func (c cluster) startPod(pool, pod string, flags ...string) *stack.Node {
	c.T.Helper()
	node, mount := c.Share(c.NewNode()), c.mount(harness.Projection{Account: "reins/" + pool, Pod: pod, Node: "machine"})
	c.Must(os.WriteFile(filepath.Join(node.Home, "exec-approvals.json"), []byte("{}"), 0o444))
	c.Must(node.Start(append([]string{"--pool", pool, "--gateway", c.address, "--token-file", filepath.Join(mount, "token"), "--trust", mount}, flags...)...))
	// A failed test must not wait for a drain.
	c.T.Cleanup(func() { _ = node.Process.Kill() })
	return node
}

func (c cluster) pod(pod string, flags ...string) *stack.Node {
	c.T.Helper()
	node := c.startPod("build", pod, flags...)
	c.Must(c.AwaitNode(node, pod))
	return node
}

func (c cluster) nodes() []stack.Member {
	c.T.Helper()
	nodes, err := c.Nodes()
	c.Must(err)
	return nodes
}

func (c cluster) kill(node *stack.Node) {
	c.Must(node.Process.Kill())
	<-node.Exited
}

var echoHi = args{"tool": "exec", "args": args{"command": "echo hi"}}

func TestWorkloadsSignInAsTheirAgent(t *testing.T) {
	c := newCluster(t, mappedAccounts+`, agents: {entries: {main: {tools: {exec: {mode: "deny"}}}}}`)
	coder := harness.Projection{Account: "apps/coder"}
	token := c.api.Issue(coder)
	c.Send(token, echoHi).Exited(0, "hi\n")
	c.Send(c.api.Issue(harness.Projection{Account: "apps/other"}), echoHi).Refused(403, `workloads.serviceAccounts["apps/other"].agent`)
	c.Send(c.api.Issue(harness.Projection{Account: "reins/build", Pod: "p"}), echoHi).Refused(403, "can only join the pool build")
	c.Send(c.api.Issue(harness.Projection{Account: "apps/coder", Audience: "vault"}), echoHi).Refused(401, `audience "reins"`)
	c.Send(c.api.Issue(harness.Projection{Account: "apps/coder", Lifetime: -time.Minute}), echoHi).Refused(401, "expired")
	wantText(c.World, c.CLI("audit", "--json"), "apps/other", "serviceaccount:apps/coder")

	session, err := mcp.NewClient(&mcp.Implementation{Name: "pod"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: c.URL() + "/mcp", HTTPClient: &http.Client{Transport: mcpBearer(token)}}, nil)
	c.Must(err)
	if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "exec", Arguments: args{"command": "true"}}); err != nil || result.IsError {
		t.Errorf("over MCP: %v, %v", result, err)
	}
	c.Must(session.Close())

	account, pod := c.account(c.mount(coder), ""), harness.New(t)
	pod.Env = append(pod.Env, "REINS_GATEWAY_ADDRESS="+c.address, "REINS_TOKEN_FILE="+account.TokenFile, "REINS_CA_FILE="+account.Roots)
	wantText(c.World, pod.CLI("exec", "--", "pwd"), c.Home)
	refusedCLI(pod, "may not act as", "exec", "--agent", "main", "--", "true")
	refusedCLI(pod, "may not call", "token", "list")
	pod.Env = pod.Env[:len(pod.Env)-3]

	gateway, err := client.SignIn(t.Context(), account, client.Options{})
	c.Must(err)
	defer gateway.Close()
	running := c.Send(token, args{"tool": "exec", "args": args{"command": "sleep 600", "background": true}})
	running.Running()
	c.Config("{" + strings.Replace(mappedAccounts, "apps/coder", "apps/next", 1) + "}")
	c.Send(token, echoHi).Refused(403, "apps/coder")
	if _, err := gateway.Run(t.Context(), &pb.ExecRequest{Command: "true"}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("with a certificate from before: %v", err)
	}
	c.Await("its command to be stopped", func() bool { return c.State().Running == 0 })
	c.Config("{}")
	c.Send(token, echoHi).Refused(401, "workloads.serviceAccounts")
}

func TestUnmappingStopsACommandFromBeforeARestart(t *testing.T) {
	c := newCluster(t, mappedAccounts)
	token, sleep := c.api.Issue(harness.Projection{Account: "apps/coder"}), args{"command": "sleep 600", "background": true}
	own := c.Start("sleep 600")
	startAndCrash := func() {
		c.Send(token, args{"tool": "exec", "args": sleep}).Running()
		c.Crash(daemon.Gateway)
	}
	awaitStop := func() {
		t.Helper()
		c.Await("its command to be stopped", func() bool {
			state := c.State()
			return state.Gateway.Ready && state.Running == 1
		})
	}
	startAndCrash()
	if c.Up(); c.State().Running != 2 {
		t.Fatal("the commands did not outlast the restart")
	}
	c.Config("{}")
	awaitStop()

	c.Config("{" + mappedAccounts + "}")
	startAndCrash()
	c.Config("{}")
	c.Up()
	awaitStop()
	c.Process("poll", own).Running()
}

func TestAWorkloadsConnectionLastsAsLongAsItHasAToken(t *testing.T) {
	c := newCluster(t, mappedAccounts)
	account := c.account(c.mount(harness.Projection{Account: "apps/coder"}), "")
	renew := func(lifetime time.Duration) {
		c.Must(os.WriteFile(account.TokenFile, []byte(c.api.Issue(harness.Projection{Account: "apps/coder", Lifetime: lifetime})), 0o644))
	}
	var gateway *client.Client
	list := func() error {
		_, err := gateway.Exec.ListNodes(t.Context(), &pb.ListNodesRequest{})
		return err
	}
	c.Await("a call within a token's short life", func() bool {
		renew(4 * time.Second)
		var err error
		if gateway, err = client.SignIn(t.Context(), account, client.Options{}); err != nil {
			return false
		}
		opened := gateway
		t.Cleanup(func() { _ = opened.Close() })
		return list() == nil
	})
	c.Await("the token to expire", func() bool { return status.Code(list()) == codes.Unauthenticated })
	renew(time.Hour)
	c.Must(list())
}

func TestTokenReviewsAreFewAndAnOutageIsNoRefusal(t *testing.T) {
	c := newCluster(t, mappedAccounts)
	token := c.api.Issue(harness.Projection{Account: "apps/coder"})
	c.api.Down.Store(true)
	c.Send(token, echoHi).Refused(503, "etcd is away")
	c.api.Down.Store(false)
	began := time.Now()
	c.Send(token, echoHi).Exited(0, "hi\n")
	for range 600 {
		reply := c.Send(harness.UnknownToken(time.Hour), echoHi)
		reply.Check(reply.Code == 401 || reply.Code == 503, "a refusal")
		c.Send(token, args{"tool": "process", "args": args{"action": "list"}}).OK()
	}
	if asked, budget := int(c.api.Count.Load()), 110+6*int(time.Since(began).Seconds()); asked > budget {
		t.Errorf("%d reviews, with a budget of %d", asked, budget)
	}
}

func TestAPodJoinsOnlyAsItselfAndComesBack(t *testing.T) {
	c := newCluster(t, onBuildPool)
	node := c.pod("build-1")
	before := c.nodes()[0]
	if before.Labels["zone"] != "a" {
		t.Errorf("labels: %v", before.Labels)
	}
	for _, try := range []struct {
		token      harness.Projection
		pool, want string
	}{
		{harness.Projection{Account: "reins/build", Pod: "build-1"}, "build", "connected already"},
		{harness.Projection{Account: "reins/build", Pod: "build-1"}, "edge", "can only join the pool build"},
		{harness.Projection{Account: "reins/build", Pod: "build-1"}, "", "can only join the pool build"},
		{harness.Projection{Account: "reins/build"}, "build", "bound to its pod"},
		{harness.Projection{Account: "reins/build", Pod: "gateway"}, "build", "another meaning"},
		{harness.Projection{Account: "apps/coder", Pod: "p"}, "build", "can't be a node"},
		{harness.Projection{Account: "apps/other", Pod: "p"}, "build", `workloads.serviceAccounts["apps/other"].pool`},
	} {
		credential, err := workload.New(c.account(c.mount(try.token), try.pool))
		c.Must(err)
		_, err = credential.SignIn(t.Context())
		wantText(c.World, status.Convert(err).Message(), try.want)
	}

	session := c.Start("sleep 600")
	c.kill(node)
	node = c.startPod("build", "build-1")
	c.Finish(session).Ended("failed", "lost")
	c.Exec("echo back").Exited(0, "back\n")
	if after := c.nodes(); len(after) != 1 || after[0].ID != before.ID {
		t.Errorf("after a restart: %+v", after)
	}

	// A DaemonSet's next pod takes the place of the last.
	first := c.startPod("edge", "edge-x")
	c.Must(c.AwaitNode(first, "edge-machine"))
	c.kill(first)
	second := c.startPod("edge", "edge-y")
	c.Await("the second pod", func() bool { return strings.Contains(second.Log(), "connected to the gateway") })
	if nodes := c.nodes(); len(nodes) != 2 || nodes[1].Name != "edge-machine" {
		t.Errorf("after a replacement: %+v", nodes)
	}

	c.Config("{" + strings.Replace(onBuildPool, `zone: "a"`, `zone: "b"`, 1) + "}")
	c.Await("the new label", func() bool { return c.nodes()[0].Labels["zone"] == "b" })
	c.Config("{}")
	c.Await("the unmapped nodes to go", func() bool { return len(c.nodes()) == 0 })
	<-node.Exited
}

func TestADepartedPodIsPruned(t *testing.T) {
	c := newCluster(t, onBuildPool)
	node := c.pod("build-1")
	session := c.Start("sleep 600")
	c.CLI("audit")
	c.kill(node)
	c.Config("{gateway: {hostGraceSeconds: 1}, " + onBuildPool + "}")
	c.Finish(session).Ended("failed", "lost")
	c.Await("the pruning", func() bool { return len(c.nodes()) == 0 })
	db := c.Database("gateway")
	defer db.Close()
	var rows int
	c.Must(db.QueryRow(`SELECT (SELECT COUNT(*) FROM members) + (SELECT COUNT(*) FROM audit_policies WHERE name LIKE 'node/%')`).Scan(&rows))
	if rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}

// drains has the pod that a conversation is on shut down under a command.
func (c cluster) drains() {
	old := c.pod("build-1", "--drain", "10m")
	session := c.Start(held)
	c.Await("its start", func() bool { return c.Read("starts") != "" })
	c.Must(old.Process.Signal(syscall.SIGTERM))
	c.Await("the drain", func() bool { return c.nodes()[0].Draining })
	c.Exec("true").Refused(503, "draining")
	next := c.pod("build-2", "--drain", "0s")
	c.Exec("echo moved").Exited(0, "moved\n").Warned("to node build-2")
	c.Write("go", "")
	c.Finish(session).Exited(0, "before\nafter\n")
	<-old.Exited

	session = c.Start("sleep 600")
	next.Stop()
	c.Finish(session).Ended("failed", "lost")
	c.Await("the pods to have left", func() bool { return len(c.nodes()) == 0 })
}

// grants has an "always" outlive its pod, and revokes it through another view of the gateway.
func (c cluster) grants(other *harness.World) {
	first := c.pod("build-3", "--mode", "ask")
	asked := ask(c.World, "touch made")
	wantText(c.World, c.CLI("approvals", "show", asked.ApprovalID), `on every node of the pool "build"`)
	c.CLI("approve", asked.ApprovalID, "allow-always")
	done := c.Finish(asked.SessionID).Exited(0, "")
	done.Check(!slices.ContainsFunc(done.Warnings, func(w string) bool { return strings.Contains(w, "only once") }), "a stored grant")
	first.Stop()
	wantText(c.World, other.CLI("policy", "show", "--node", "build"), asked.ApprovalID, "touch")

	c.pod("build-4", "--mode", "ask")
	c.Must(c.AwaitNode(c.startPod("edge", "edge-x", "--mode", "ask"), "edge-machine"))
	other.Exec("touch made").Exited(0, "")
	ask(other, "touch other")
	c.Send(c.api.Issue(harness.Projection{Account: "apps/coder"}), args{"tool": "exec", "args": args{"command": "touch made", "yieldMs": 0}}).Pending()
	wantText(c.World, other.Try(nil, "policy", "check", "--node", "edge-machine", "--json", "--", "touch made").Stdout, `"ask"`)
	wantText(c.World, other.CLI("policy", "show", "--node", "build-4"), asked.ApprovalID)
	wantText(c.World, other.CLI("policy", "revoke", "--node", "build-4", asked.ApprovalID), "touch")

	asked = ask(c.World, "touch made")
	c.CLI("approve", asked.ApprovalID, "allow-always", "--for", "1s")
	c.Finish(asked.SessionID).Exited(0, "")
	c.Await("the grant to expire", func() bool { return other.Try(nil, "policy", "check", "--", "touch made").Code == 1 })
	wantText(c.World, c.CLI("audit", "--json"), "+ the allowlist of main on the pool build", "- the allowlist of main on the pool build")
}

func TestAPodDrains(t *testing.T) { newCluster(t, onBuildPool).drains() }

func TestAGrantOutlivesItsPod(t *testing.T) {
	c := newCluster(t, onBuildPool)
	c.grants(c.World)
}

func TestPoolsAcrossReplicas(t *testing.T) {
	t.Parallel()
	_, url := testdb.Start(t)
	api, owner, other := harness.NewTokenReviews(t), harness.New(t), harness.New(t)
	owner.Env, other.Env = append(owner.Env, api.Env...), append(other.Env, api.Env...)
	balancer, err := stack.Replicate([]*stack.Stack{owner.Stack, other.Stack}, url, patientReplicas, onBuildPool)
	owner.Must(err)
	t.Cleanup(func() { _ = balancer.Close() })
	c := cluster{other, api, balancer.Address()}
	c.drains()
	c.grants(owner)
}

func TestReadOnlyRulesOfferNoAlways(t *testing.T) {
	w := askingWorld(t)
	w.Must(os.WriteFile(filepath.Join(w.Home, "exec-approvals.json"), []byte("{}"), 0o444))
	refusedCLI(w, "exec-approvals.json is read-only", "approve", ask(w, "touch made").ApprovalID, "allow-always")
}
