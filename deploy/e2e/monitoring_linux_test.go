package e2e

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/store/testdb"
)

// collector is an OTLP collector.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	mu sync.Mutex
	// spans are by trace id and span id, and raw is all that came.
	spans map[string]map[string]collected
	raw   strings.Builder
}

type collected struct{ name, parent string }

func (c *collector) Export(ctx context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "x-team"), "hunter2") {
		return nil, io.EOF
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw.WriteString(request.String())
	for _, resource := range request.ResourceSpans {
		var service string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = strings.TrimPrefix(attribute.Value.GetStringValue(), "reins-")
			}
		}
		for _, span := range resource.ScopeSpans[0].Spans {
			trace := hex.EncodeToString(span.TraceId)
			if c.spans[trace] == nil {
				c.spans[trace] = map[string]collected{}
			}
			c.spans[trace][hex.EncodeToString(span.SpanId)] = collected{service + ":" + filepath.Base(span.Name), hex.EncodeToString(span.ParentSpanId)}
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

// await returns the id of the span that a path of names leads to from the caller's.
func (c *collector) await(w *harness.World, parent, path string) (found string) {
	w.T.Helper()
	w.Await("the spans "+path, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		spans := c.spans[parent[3:35]]
		for found = range spans {
			var names []string
			id := found
			for ; spans[id].name != ""; id = spans[id].parent {
				names = slices.Insert(names, 0, spans[id].name)
			}
			if id == parent[36:52] && strings.Join(names, " ") == path {
				return true
			}
		}
		return false
	})
	return found
}

func parentOf(trace int) string { return fmt.Sprintf("00-%032x-00f067aa0ba902b7-01", trace) }

// monitored turns everything on, with a collector that ends with the test.
func monitored(t *testing.T, worlds ...*harness.World) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	worlds[0].Must(err)
	c, server := &collector{spans: map[string]map[string]collected{}}, grpc.NewServer()
	otlp.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	for _, w := range worlds {
		w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String(), "OTEL_EXPORTER_OTLP_HEADERS=x-team=hunter2",
			"OTEL_BSP_SCHEDULE_DELAY=20", "OTEL_EXPORTER_OTLP_TIMEOUT=60000", "REINS_LOG_FORMAT=json", "REINS_LOG_LEVEL=debug",
			"REINS_GATEWAY_METRICS_LISTEN=127.0.0.1:0", "REINS_APPROVER_METRICS_LISTEN=127.0.0.1:0", "REINS_NODE_METRICS_LISTEN=127.0.0.1:0")
	}
	return c
}

type logLine struct {
	Message  string `json:"@message"`
	URL, Run string
	TraceID  string `json:"trace_id"`
}

// logOf requires every line of a service's log to be JSON.
func logOf(w *harness.World, service string) (lines []logLine) {
	w.T.Helper()
	log, err := os.ReadFile(filepath.Join(w.Home, "logs", "reins-"+service+".log"))
	w.Must(err)
	for text := range strings.Lines(string(log)) {
		var line logLine
		if err := json.Unmarshal([]byte(text), &line); strings.HasSuffix(text, "\n") && (err != nil || line.Message == "") {
			w.T.Fatalf("%s logged %s: %v", service, text, err)
		}
		lines = append(lines, line)
	}
	return lines
}

func scrape(w *harness.World, service string) string {
	w.T.Helper()
	lines := logOf(w, service)
	response, err := http.Get(lines[slices.IndexFunc(lines, func(line logLine) bool { return line.Message == "serving metrics" })].URL)
	w.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.Must(err)
	return string(text)
}

func awaitSamples(w *harness.World, service string, samples ...string) {
	w.T.Helper()
	for _, sample := range samples {
		w.Await(sample, func() bool { return strings.Contains(scrape(w, service), "\nreins_"+sample+"\n") })
	}
}

func TestMonitoringFollowsACommand(t *testing.T) {
	w := newWorld(t)
	spans := monitored(t, w)
	token := w.Token("main")
	execute := func(command string, yield, trace int) harness.Reply {
		return w.Send(token, args{"tool": "exec", "args": args{"command": command, "yieldMs": yield}}, "traceparent", parentOf(trace))
	}
	plain := execute(`echo $TRACEPARENT $OTEL_EXPORTER_OTLP_HEADERS # private`, mcpNoYield, 1)
	spans.await(w, parentOf(1), "gateway:invoke gateway:run node:judge")
	id := spans.await(w, parentOf(1), "gateway:invoke gateway:run node:execute")
	plain.Exited(0, parentOf(1)[:36]+id+"-01\n")
	cli := w.Command("exec", "env")
	cli.Env = append(slices.Clip(cli.Env), "TRACEPARENT="+parentOf(7))
	env, err := cli.Output()
	w.Must(err)
	id = spans.await(w, parentOf(7), "gateway:ExecStream gateway:run node:execute")
	if output := string(env); strings.Contains(output, "hunter2") || !strings.Contains(output, "TRACEPARENT="+parentOf(7)[:36]+id) {
		t.Errorf("the CLI's command got %s", output)
	}
	w.Send(token, args{"tool": "exec", "args": args{"command": "false", "yieldMs": mcpNoYield}}, "traceparent", "00-nonsense").Exited(1, "")

	_, err = w.GRPC().Stream(metadata.AppendToOutgoingContext(t.Context(), "traceparent", parentOf(2)), &pb.ExecRequest{Command: "true"}, client.Stdio{Stdout: io.Discard})
	w.Must(err)
	spans.await(w, parentOf(2), "gateway:ExecStream gateway:run node:execute")
	for i, door := range []mcpDoor{mcpHTTP, mcpStdio} {
		call := &mcp.CallToolParams{Meta: mcp.Meta{"traceparent": parentOf(3 + i)}, Name: "exec", Arguments: args{"command": "true"}}
		_, err := mcpConnect(w, door.dial(w, "")).begin(t.Context(), call)()
		w.Must(err)
		spans.await(w, parentOf(3+i), []string{"gateway:invoke", "gateway:Invoke"}[i]+" gateway:run node:execute")
	}

	w.Config(askMode)
	asked := execute("touch private", 0, 5)
	awaitSamples(w, "approver", "approvals_pending 1", "approver_active 1")
	awaitSamples(w, "gateway", `runs_running{host="gateway"} 1`, `hosts_connected{host="gateway"} 1`, "database_up 1")
	awaitSamples(w, "node", "node_link_up 1", "node_runs 1")
	w.CLI("approve", pending(w)[0].ID, "allow-once")
	w.Finish(asked.SessionID).Exited(0, "")
	spans.await(w, parentOf(5), "gateway:invoke gateway:run gateway:approval approver:Await")
	for _, service := range []string{"gateway", "approver", "node"} {
		w.Await(service+"'s line about the run", func() bool {
			return slices.ContainsFunc(logOf(w, service), func(line logLine) bool { return line.Run == asked.RunID && line.TraceID == parentOf(5)[3:35] })
		})
	}
	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	execute("touch private", mcpNoYield, 6).Refused(403)
	spans.await(w, parentOf(6), "gateway:invoke gateway:run node:judge")
	w.Config("{")
	awaitSamples(w, "approver", "approvals_pending 0", `approval_decisions_total{decision="allow-once"} 1`, "approval_wait_seconds_count 1", "audit_backlog 0")
	awaitSamples(w, "gateway", `runs_total{host="gateway",outcome="ok"} 6`, `runs_total{host="gateway",outcome="failed"} 1`, `refusals_total{reason="denied"} 1`,
		`run_start_seconds_count{host="gateway"} 6`, `run_duration_seconds_count{host="gateway"} 7`, `config_broken{file="reins.json"} 1`)

	served := scrape(w, "gateway") + scrape(w, "approver") + scrape(w, "node")
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile("../helm/reins/files/" + file)
		w.Must(err)
		names := regexp.MustCompile(`\b(reins|grpc_server)_\w+`).FindAllString(string(text), -1)
		if missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return strings.Contains(served, "\n"+name+" ") || strings.Contains(served, "\n"+name+"{")
		}); len(names) == 0 || len(missing) > 0 {
			t.Errorf("of %d metrics in %s, these are not served: %v", len(names), file, missing)
		}
	}
	spans.mu.Lock()
	defer spans.mu.Unlock()
	if all := served + spans.raw.String(); strings.Contains(all, "private") || strings.Contains(all, "hunter2") || strings.Contains(spans.raw.String(), "LinkService") {
		t.Errorf("too much was exported: %s", all)
	}
}

func TestMonitoringFollowsARunAcrossReplicas(t *testing.T) {
	t.Parallel()
	_, url := testdb.Start(t)
	owner, w := harness.New(t), harness.New(t)
	spans := monitored(t, owner, w)
	balancer, err := stack.Replicate([]*stack.Stack{owner.Stack, w.Stack}, url, patientReplicas, `tools: {exec: {worker: "pool"}}, limits: {commandsPerMinute: 1, commandBurst: 2}`)
	w.Must(err)
	t.Cleanup(func() { _ = balancer.Close() })
	w.Join(w.Share(w.NewNode()), "pool")
	session := w.Send(w.Token("main"), args{"tool": "exec", "args": args{"command": held, "background": true}}, "traceparent", parentOf(1)).Running()
	w.Exec("true").OK()
	refused := w.Exec("true")
	if refused.Code != http.StatusTooManyRequests { // A minute may have passed.
		refused = w.Exec("true")
	}
	refused.Refused(http.StatusTooManyRequests, "try again in "+refused.Header.Get("Retry-After")+" s")
	awaitSamples(owner, "gateway", `refusals_total{reason="rate_limited"} 1`, "replicas 2", "forwarded_calls_total 0")
	awaitSamples(w, "approver", "approver_active 0")
	if strings.Contains(scrape(w, "gateway"), "\nreins_forwarded_calls_total 0\n") {
		t.Error("no call counts as forwarded")
	}
	spans.await(w, parentOf(1), "gateway:invoke gateway:Invoke")
	w.Signal(owner.State().Gateway.Pid, syscall.SIGKILL)
	awaitSamples(w, "gateway", "runs_taken_over_total 1", "replicas 1")
	w.Write("go", "")
	w.Finish(session).Exited(0, "before\nafter\n")
	spans.await(w, parentOf(1), "gateway:invoke gateway:Invoke gateway:run node:execute")
}

func TestMonitoringNeedsNoLiveCollector(t *testing.T) {
	w := newWorld(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	defer silent.Close()
	w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+silent.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_EXPORTER_OTLP_HEADERS=hunter2", "REINS_LOG_FORMAT=json")
	for range 5 {
		w.Exec("true").Exited(0, "")
	}
	w.CLI("down")
	if log, _ := os.ReadFile(filepath.Join(w.Home, "logs", "reins-gateway.log")); len(logOf(w, "gateway")) == 0 || strings.Contains(string(log), "hunter2") {
		t.Errorf("the log: %s", log)
	}

	taken := exec.Command(filepath.Join(w.Bin, "reins-gateway"), "--metrics-listen", silent.Addr().String())
	taken.Env = w.Env
	var line logLine
	if output, err := taken.CombinedOutput(); err == nil || json.Unmarshal(output, &line) != nil || !strings.Contains(line.Message, "--metrics-listen") {
		t.Errorf("with its port taken: %v: %s", err, output)
	}
}

func TestMonitoringStaysOutOfTheSmallPrograms(t *testing.T) {
	for program, libraries := range map[string][]string{"services/cmd/reins": {"opentelemetry", "prometheus"}, "nodehost/cmd/reins-node": {"opentelemetry", "providers/prometheus"}} {
		imports, err := exec.Command("go", "list", "-deps", "../../"+program).Output()
		if err != nil || slices.ContainsFunc(libraries, func(library string) bool { return strings.Contains(string(imports), library) }) {
			t.Errorf("%s links one of %v: %v", program, libraries, err)
		}
	}
}
