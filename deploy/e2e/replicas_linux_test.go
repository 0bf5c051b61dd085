package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/store/testdb"
)

// replicated is two replicas and a worker, whose link the owner has. The owner's approver is the active one.
type replicated struct {
	owner, other *harness.World
	node         *stack.Node
	balancer     *stack.Balancer
	database     *testdb.Server
}

// patientReplicas keeps a busy machine from passing for a dead replica.
const patientReplicas = "replicaSilenceSeconds: 60"

func newReplicated(t *testing.T, gateway, settings string, nodeFlags ...string) replicated {
	t.Helper()
	t.Parallel()
	var r replicated
	var url string
	r.database, url = testdb.Start(t)
	r.owner, r.other = harness.New(t), harness.New(t)
	var err error
	r.balancer, err = stack.Replicate([]*stack.Stack{r.owner.Stack, r.other.Stack}, url, gateway, `tools: {exec: {worker: "pool"}}, `+settings)
	r.other.Must(err)
	t.Cleanup(func() { _ = r.balancer.Close() })
	r.node = r.other.Join(r.other.Share(r.other.NewNode()), "pool", nodeFlags...)
	return r
}

// held is a command that notes its start, and ends once the file go exists.
const held = `echo x >>starts; echo before; until [ -e go ]; do sleep 0.02; done; echo after`

func (r replicated) awaitStarts(count int) {
	r.other.T.Helper()
	r.other.Await("the starts", func() bool { return r.other.Read("starts") == strings.Repeat("x\n", count) })
}

func TestAHostOfAnotherReplicaConforms(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	conformance.Run(t, conformance.Host{World: r.other, Kind: "node", Sessions: true})
}

func TestRunsOutliveTheirReplica(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w := r.other
	session := r.owner.Start(held)
	timed := r.owner.Start("sleep 600", args{"timeoutSeconds": 5})
	gateway := w.GRPC()
	var callers sync.WaitGroup
	callers.Go(func() {
		// It has no key, and its caller does not repeat it.
		reply, err := w.Post(t.Context(), w.Token("main"), args{"tool": "exec", "args": args{"command": held, "yieldMs": 600000}}.JSON())
		if err != nil || reply.Aggregated != "before\nafter\n" {
			t.Errorf("over HTTP: %v, %v", reply, err)
		}
	})
	callers.Go(func() {
		var stdout bytes.Buffer
		run, err := gateway.Stream(t.Context(), &pb.ExecRequest{Command: held + "; cat"}, client.Stdio{Stdout: &stdout, Stdin: strings.NewReader("in")})
		if err != nil || run.ExitCode == nil || stdout.String() != "before\nafter\nin" {
			t.Errorf("streamed: %v, %q, %v", run, &stdout, err)
		}
	})
	r.awaitStarts(3)
	r.owner.Signal(r.owner.State().Gateway.Pid, syscall.SIGKILL)
	w.Exec("echo new").Exited(0, "new\n")
	w.Write("go", "")
	callers.Wait()
	w.Finish(session).Exited(0, "before\nafter\n")
	w.Finish(timed).Ended("failed", "overall-timeout")
	r.awaitStarts(3)
}

func TestRunsOfAHostThatDiedWithItsReplicaAreLost(t *testing.T) {
	r := newReplicated(t, patientReplicas+", hostGraceSeconds: 8", "")
	session := r.other.Start(held)
	r.owner.Signal(r.owner.State().Gateway.Pid, syscall.SIGKILL)
	r.other.Must(r.node.Process.Kill())
	r.other.Finish(session).Ended("failed", "lost")
}

func TestALoginRevokedDuringATakeoverLosesItsRuns(t *testing.T) {
	r := newReplicated(t, patientReplicas+", hostGraceSeconds: 600", "")
	w, desk := r.other, harness.New(t)
	desk.CLI("login", w.CLI("pair", "--agent", "main", "--name", "ci"))
	desk.CLI("call", "exec", string(args{"command": held, "background": true}.JSON()))
	r.awaitStarts(1)
	// The node can't redial, so no replica has the run for some seconds.
	w.Signal(r.node.Process.Pid, syscall.SIGSTOP)
	defer func() { _ = r.node.Process.Signal(syscall.SIGCONT) }()
	w.Signal(r.owner.State().Gateway.Pid, syscall.SIGKILL)
	w.CLI("nodes", "revoke", "ci")
	w.Signal(r.node.Process.Pid, syscall.SIGCONT)
	w.Await("the takeover", func() bool { return w.Exec("true").Code == http.StatusOK })
	w.Await("the run's end", func() bool { return w.State().Running == 0 })
}

func TestALinkThatArrivesElsewhereIsForwarded(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w := r.other
	session := w.Start(held)
	r.balancer.Prefer.Store(1)
	r.balancer.Cut()
	// This much output takes a lane.
	if got := w.Try(nil, "exec", "--", "head -c 3000000 /dev/zero"); got.Code != 0 || len(got.Stdout) != 3000000 {
		t.Errorf("%d bytes, %d, %s", len(got.Stdout), got.Code, got.Stderr)
	}
	w.Write("go", "")
	r.owner.Finish(session).Exited(0, "before\nafter\n")
	w.CLI("nodes", "revoke", "pool")
	<-r.node.Exited
}

func TestAStalledReplicaIsFenced(t *testing.T) {
	r := newReplicated(t, "replicaSilenceSeconds: 12, hostGraceSeconds: 600", "")
	w := r.other
	session, pid := r.owner.Start(held), r.owner.State().Gateway.Pid
	w.Signal(pid, syscall.SIGSTOP)
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	r.balancer.Prefer.Store(1)
	r.balancer.Cut()
	w.Write("go", "")
	w.Await("the takeover", func() bool { return w.Process("poll", session, args{"timeout": 1000}).ExitReason != "" })
	w.Signal(pid, syscall.SIGCONT)
	w.Await("the stalled replica's exit", func() bool {
		log, _ := os.ReadFile(filepath.Join(r.owner.Home, "logs", "reins-gateway.log"))
		return bytes.Contains(log, []byte("have taken over its work"))
	})
	w.Process("poll", session).Exited(0, "before\nafter\n")
	r.awaitStarts(1)
}

func TestCommandsRideOutTheDatabase(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w := r.other
	session := w.Start(held)
	r.owner.Token("main")
	w.Must(r.database.Crash())
	for _, replica := range []*harness.World{r.owner, r.other} {
		replica.Exec("touch refused").Refused(http.StatusServiceUnavailable, "database")
	}
	w.Write("go", "")
	r.owner.See(session, "before")
	w.Must(r.database.Start())
	w.Await("the result", func() bool { return w.Process("poll", session, args{"timeout": 1000}).ExitReason != "" })
	w.Process("poll", session).Exited(0, "before\nafter\n")
	w.Await("a new command", func() bool { return w.Exec("true").Code == http.StatusOK })
	w.Absent("refused")
	r.awaitStarts(1)
}

func TestReplicasAgree(t *testing.T) {
	r := newReplicated(t, patientReplicas, "limits: {runningPerAgent: 20}")
	both := []*harness.World{r.owner, r.other}
	token := r.owner.Token("main")
	call := args{"tool": "exec", "args": args{"command": "echo x >>starts"}, "idempotencyKey": "once"}
	var callers sync.WaitGroup
	for i := range 10 {
		url := both[i%2]
		url.URL()
		callers.Go(func() {
			if reply, err := url.Post(t.Context(), token, call.JSON()); err != nil || reply.Status != "completed" {
				t.Errorf("%v, %v", reply, err)
			}
		})
	}
	callers.Wait()
	r.awaitStarts(1)

	r.other.CLI("directive", "--session", "strict", "/exec security=deny")
	r.owner.Send(token, args{"tool": "exec", "args": args{"command": "true"}, "sessionKey": "strict"}).Refused(http.StatusForbidden)

	yielded := r.other.Exec("sleep 600", args{"yieldMs": 0}).Running()
	if said := r.other.CLI("directive", "/stop"); !strings.Contains(said, "stopped: 1") {
		t.Error(said)
	}
	r.other.Await("the count of the other replica's runs", func() bool { return r.other.State().Running == 0 })
	r.other.Process("poll", yielded).Ended("completed", "manual-cancel")

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.other.URL()+"/events", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	events, err := http.DefaultClient.Do(request)
	r.other.Must(err)
	defer events.Body.Close()
	session := r.owner.Start("sleep 0.1")
	for seen, buffer := "", make([]byte, 4096); !strings.Contains(seen, session); {
		size, err := events.Body.Read(buffer)
		r.other.Must(err)
		seen += string(buffer[:size])
	}

	r.other.CLI("directive", "--session", "local", "/exec worker=off")
	r.other.Send(token, args{"tool": "exec", "args": args{"command": "true"}, "sessionKey": "local"}).Refused(http.StatusForbidden, "replicas")
	r.owner.CLI("token", "revoke", token)
	r.other.Send(token, call).Refused(http.StatusUnauthorized)
	r.other.CLI("audit", "verify")
}

func TestACodeIsUsedOnceAcrossReplicas(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w, code := r.other, r.other.CLI("pair")
	nodes := []*stack.Node{w.NewNode(), w.NewNode()}
	for i, node := range nodes {
		r.balancer.Prefer.Store(int32(i))
		w.Must(node.Start("--join", code, "--name", fmt.Sprint("n", i)))
		w.Await("an answer", func() bool { return strings.Contains(node.Log(), []string{"connected", "has been used"}[i]) })
	}
}

func TestAnAgentsLimitCoversAllReplicas(t *testing.T) {
	r := newReplicated(t, patientReplicas, "limits: {runningPerAgent: 1}")
	w := r.other
	r.balancer.Prefer.Store(1)
	w.Pair("second")
	w.CLI("directive", "--session", "b", "/exec worker=second")
	call := args{"tool": "exec", "args": args{"command": "true"}, "sessionKey": "b"}
	session := w.Start(held)
	w.Await("the refusal", func() bool { return w.Send(w.Token("main"), call).Code == http.StatusTooManyRequests })
	w.Process("kill", session).OK()
	w.Send(w.Token("main"), call).Exited(0, "")
}

func TestARequestOutlivesItsGatewayAndApprover(t *testing.T) {
	r := newReplicated(t, patientReplicas, "", "--mode", "ask")
	w := r.other
	pending := w.Exec("touch approved", args{"yieldMs": 0}).Pending()
	state := r.owner.State()
	w.Signal(state.Gateway.Pid, syscall.SIGKILL)
	w.Signal(state.Approver.Pid, syscall.SIGKILL)
	w.Await("the decision", func() bool { return w.Try(nil, "approve", pending.ApprovalID, "allow-once").Code == 0 })
	w.Finish(pending.SessionID).Exited(0, "")
}

func TestARollingRestartLosesNothing(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	gateway, err := client.Dial(r.balancer.Address(), identity.LocalFiles(home.Dir(r.other.Home).Identity(), identity.Operator))
	r.other.Must(err)
	defer gateway.Close()
	var done atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for n := 0; !stop.Load(); n++ {
				name := fmt.Sprint(caller, "-", n)
				if run, err := gateway.Run(t.Context(), &pb.ExecRequest{Command: "echo " + name + " | tee -a starts", YieldMs: new(int64(600000))}); run.GetAggregated() != name+"\n" {
					t.Errorf("%s: %v, %v", name, run, err)
					return
				}
				done.Add(1)
			}
		})
	}
	defer callers.Wait()
	defer stop.Store(true)
	for _, w := range []*harness.World{r.owner, r.other, r.owner, nil} {
		before := done.Load()
		r.other.Await("more commands", func() bool { return done.Load() > before+8 || t.Failed() })
		if w != nil {
			w.CLI("down")
			w.CLI("up")
		}
	}
	stop.Store(true)
	callers.Wait()
	starts := slices.Sorted(strings.FieldsSeq(r.other.Read("starts")))
	if all, distinct := len(starts), len(slices.Compact(starts)); all != int(done.Load()) || distinct != all {
		t.Errorf("%d results, %d starts, %d distinct", done.Load(), all, distinct)
	}
}

// alternating sends each request to the next replica.
type alternating struct {
	mcpBearer
	hosts []string
	turn  atomic.Int32
}

func (a *alternating) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Host = a.hosts[int(a.turn.Add(1))%len(a.hosts)]
	return a.mcpBearer.RoundTrip(request)
}

func TestAnMCPSessionWorksThroughAnyReplica(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w := r.other
	transport := &alternating{mcpBearer: mcpBearer(w.Token("main")), hosts: []string{strings.TrimPrefix(w.URL(), "http://"), strings.TrimPrefix(r.owner.URL(), "http://")}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: w.URL() + "/mcp", HTTPClient: &http.Client{Transport: transport}}, nil)
	w.Must(err)
	defer session.Close()
	for range 4 {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "exec", Arguments: args{"command": "echo hello", "yieldMs": mcpNoYield}})
		if w.Must(err); !strings.HasPrefix(result.Content[0].(*mcp.TextContent).Text, "hello\n") {
			t.Error(result.Content[0])
		}
	}
}

func TestStateMovesToPostgreSQL(t *testing.T) {
	w := newWorld(t)
	_, url := testdb.Start(t)
	w.UseSQLite()
	withURL := append(slices.Clone(w.Env), home.DatabaseVariable+"="+url)
	withoutURL := w.Env
	call := args{"tool": "exec", "args": args{"command": "echo x >>starts; echo kept"}, "idempotencyKey": "once"}
	first := w.Send(w.Token("main"), call).Exited(0, "kept\n")
	refused := func(word string, command ...string) {
		t.Helper()
		if got := w.Try(nil, command...); got.Code == 0 || !strings.Contains(got.Stderr, word) {
			t.Fatalf("%v: %+v", command, got)
		}
	}
	w.Env = withURL
	refused("reins down", "move-database")
	w.CLI("down")
	refused("reins move-database", "up")
	w.CLI("move-database")
	w.Env = withoutURL
	refused(home.DatabaseVariable, "up")
	w.Env = withURL
	w.Up()
	again := w.Send(w.Token("main"), call).Exited(0, "kept\n")
	again.Check(again.RunID == first.RunID && w.Read("starts") == "x\n", "the first run")
	w.Exec("echo ${"+home.DatabaseVariable+"-withheld}").Exited(0, "withheld\n")
	w.CLI("audit", "verify")
}
