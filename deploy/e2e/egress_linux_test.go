package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
)

// fetch uses the proxy even for 127.0.0.1, which is then the gateway's.
const fetch = "curl -sS --noproxy '' "

func allowing(servers ...*httptest.Server) string {
	var entries string
	for _, server := range servers {
		entries += fmt.Sprintf("%q,", server.Listener.Addr())
	}
	return writable + ", allowHosts: [" + entries + "]"
}

func greeter(t *testing.T, start func(http.Handler) *httptest.Server) *httptest.Server {
	harness.Need(t, "curl")
	server := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	t.Cleanup(server.Close)
	return server
}

func TestAllowHostsOpensOnlyWhatIsListed(t *testing.T) {
	forBackends(t, "bwrap docker podman", opensOnlyWhatIsListed)
}

func opensOnlyWhatIsListed(w backendWorld) {
	plain, secure, unlisted := greeter(w.T, httptest.NewServer), greeter(w.T, httptest.NewTLSServer), greeter(w.T, httptest.NewTLSServer)
	const countVariables = "env | grep -ci _proxy="
	w.Exec(countVariables).Exited(1, "0\n")
	w.set(allowing(plain, secure), "")
	w.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	w.Exec(countVariables).Exited(0, "6\n")
	w.Exec(fetch+plain.URL).Exited(0, "hello")
	w.Exec(fetch+"--cacert ca.pem "+secure.URL).Exited(0, "hello")
	w.Exec("curl -s --noproxy '*' "+plain.URL).Exited(7, "")

	// Only the run that was refused is told.
	bystander, advice := w.Start("read -r _"), fmt.Sprintf("add %q to sandbox.allowHosts", unlisted.Listener.Addr())
	w.Exec(fetch + unlisted.URL).Warned(advice)
	w.Process("write", bystander, args{"data": "\n"}).OK()
	last := w.Finish(bystander)
	last.Check(len(last.Warnings) == 0, "no warning")

	// The list changes under a running sandbox, whose proxy outlasts the gateway.
	w.set(allowing(unlisted), "")
	w.Crash(daemon.Gateway)
	w.Up()
	w.Exec(fetch+"--cacert ca.pem "+unlisted.URL).Exited(0, "hello")
	w.Exec(fetch + secure.URL).Warned("may not connect")

	project := filepath.Join(w.UserHome, "project")
	w.Must(os.Mkdir(project, 0o755))
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = project }
	refusedCLI(w.World, fmt.Sprintf("add %q", secure.Listener.Addr()), "exec", "--sandbox", "--", fetch+secure.URL)
}

func TestAFloodThroughTheProxyIsKilled(t *testing.T) {
	harness.Need(t, "curl")
	w := jailWorld(t)
	var flowing atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		flowing.Add(1)
		defer flowing.Add(-1)
		_, _ = io.Copy(w, rand.Reader)
	}))
	defer server.Close()
	defer server.CloseClientConnections()
	w.Config(sandboxConfig(allowing(server), ""))
	// Those that are not read hold more than a whole connection's window in gRPC would.
	session := w.Start(fmt.Sprintf("for i in 1 2 3 4 5 6; do %[1]s -p %[2]s | sleep 1000 & done; %[1]s -p %[2]s >/dev/null & %[1]s %[2]s >/dev/null", fetch, server.URL))
	w.Await("the flood", func() bool { return flowing.Load() == 8 })
	w.Exec("echo beside").Exited(0, "beside\n")
	w.Process("kill", session).OK()
	w.Finish(session).Ended("completed", "manual-cancel")
	w.Await("its connections to end", func() bool { return flowing.Load() == 0 })
}

// logIn returns a world on another machine, as it were, that uses the gateway with a code from `reins pair`.
func logIn(w *harness.World, flags ...string) *harness.World {
	w.T.Helper()
	remote := harness.New(w.T)
	remote.CLI("login", w.CLI(append([]string{"pair"}, flags...)...))
	w.T.Cleanup(func() { remote.CLI("context", "use", "local") })
	return remote
}

func TestForwardOpensAServerInside(t *testing.T) {
	forBackends(t, "bwrap docker podman", func(w backendWorld) { forwards(w.T, w.World) })
}

func forwards(t *testing.T, w *harness.World) {
	harness.Need(t, "busybox")
	refusedCLI(w, "no sandbox runs", "sandbox", "forward", "0:8000")
	page := strings.Repeat(rand.Text(), 100_000)
	w.Write("page", page)
	w.Exec("true").Exited(0, "")
	refusedCLI(w, "LOCAL:PORT", "sandbox", "forward", "70000")
	refusedCLI(w, "does not run", "sandbox", "forward", "nope", "0:8000")

	cmd := logIn(w, "--operator").Command("sandbox", "forward", "0:8000")
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	stderr, err := cmd.StderrPipe()
	w.Must(err)
	w.Must(cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	var url string
	_, err = fmt.Fscan(stdout, &url)
	w.Must(err)
	served := func() bool {
		response, err := w.HTTP.Get(url + "/page")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || string(body) != page {
			t.Fatalf("got %d bytes of %d, %v", len(body), len(page), err)
		}
		return true
	}
	if served() {
		t.Fatal("served before there was a server")
	} else if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "nothing listens") {
		t.Fatalf("got %q", line)
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	w.Start("busybox httpd -f -p 127.0.0.1:8000")
	w.Await("the page", served)
	refusedCLI(w, "another local port", "sandbox", "forward", strings.TrimPrefix(url, "http://127.0.0.1:")+":8000")
	w.Must(cmd.Process.Signal(os.Interrupt))
	w.Must(cmd.Wait())

	id := sandboxes(w)[0].ID
	refusedCLI(logIn(w, "--agent", "main", "--name", "robot"), "may not call", "sandbox", "forward", id, "0:8000")
	refusedCLI(w, "no sandbox", "sandbox", "recreate", "nope")
	if w.CLI("sandbox", "recreate", id); len(sandboxes(w)) != 0 {
		t.Error("it still runs")
	}
	if log := w.CLI("audit", "--kind", "sandbox", "--json"); strings.Count(log, "sandbox.forwarded") != 1 || strings.Count(log, "sandbox.recreated") != 1 ||
		strings.Count(log, id) != 2 || !strings.Contains(log, "port 8000") {
		t.Errorf("the audit log has %s", log)
	}
}

func TestExplainAgreesWithExec(t *testing.T) {
	w := jailWorld(t)
	explain := func(host, reason string, flags ...string) *pb.ExplainResponse {
		t.Helper()
		var got pb.ExplainResponse
		w.Must(protojson.Unmarshal([]byte(w.CLI(append([]string{"sandbox", "explain", "--json"}, flags...)...)), &got))
		if got.Host != host || got.Sandboxed != (host == "sandbox") && host != "" || !strings.Contains(got.Reason, reason) {
			t.Errorf("%q: want %q for %q, got %v", flags, host, reason, &got)
		}
		return &got
	}
	w.Config(`{tools: {elevated: {enabled: true, allowFrom: {slack: ["U1"]}}}, agents: {
		defaults: {sandbox: {mode: "non-main", allowHosts: ["example.com"]}},
		entries: {robot: {sandbox: {mode: "all", binds: ["/usr/share:/data"]}, tools: {elevated: {enabled: false}}},
			free: {sandbox: {mode: "all"}, tools: {exec: {host: "gateway"}}}, broken: {sandbox: {mode: "all", binds: ["/no/such"]}}}}}`)
	explain("gateway", `agents.defaults.sandbox.mode is "non-main"`)
	explain("gateway", "agents.entries.free.tools.exec.host", "--agent", "free")
	explain("", "/no/such", "--agent", "broken")
	explain("sandbox", "--require-sandbox", "--agent", "free", "--require-sandbox")
	if !explain("sandbox", `"chat"`, "--session", "chat", "--channel", "slack", "--sender", "U1").MayElevate {
		t.Error("a listed sender may not elevate")
	}
	w.CLI("directive", "--session", "chat", "/elevated on")
	explain("gateway", "/elevated on", "--session", "chat")
	if got := explain("sandbox", "mode", "--session", "chat", "--channel", "slack", "--sender", "U2"); got.MayElevate || got.Gates[2].Open {
		t.Errorf("an unlisted sender may elevate: %v", got.Gates)
	}
	if len(sandboxes(w)) != 0 {
		t.Error("explaining started a sandbox")
	}

	w.CLI("exec", "--agent", "robot", "--", "test -d /data")
	if got := explain("sandbox", "agents.entries.robot.sandbox.mode", "--agent", "robot"); got.SandboxId != sandboxes(w)[0].ID {
		t.Errorf("got the id %q", got.SandboxId)
	}
	text := strings.Join(strings.Fields(w.CLI("sandbox", "explain", "--agent", "robot")), " ")
	for _, want := range []string{
		"network agents.defaults.sandbox.allowHosts example.com", "/data (ro) agents.entries.robot.sandbox.binds /usr/share",
		"tools.elevated.enabled and agents.entries.robot.tools.elevated.enabled no",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}

	w.Config(sandboxConfig(`limits: {memory: "1g"}, docker: {pidsLimit: 99}`, ""))
	text = strings.Join(strings.Fields(w.CLI("sandbox", "explain")), " ")
	if !strings.Contains(text, "sandbox.limits.memory 1024 MiB") || !strings.Contains(text, "sandbox.docker.pidsLimit 99") {
		t.Errorf("got %s", text)
	}
	w.Config(sandboxConfig(`allowHosts: ["https://example.com"]`, ""))
	refusedCLI(w, `sandbox.allowHosts" has a bad entry`, "sandbox", "explain")
}

func TestCertificatesAndLoginsCanRequireASandbox(t *testing.T) {
	w := jailWorld(t)
	w.Config(`{tools: {exec: {host: "gateway"}, elevated: {enabled: true}}}`)
	outside := w.Send(w.Token("robot"), args{"tool": "exec", "args": args{"command": "cat", "background": true}}).Running()
	for host, flags := range map[string][]string{"gateway": nil, "sandbox": {"--require-sandbox"}} {
		gateway := dial(w, w.State().Gateway.GRPC, issue(w, flags...))
		if run, err := gateway.Run(t.Context(), &pb.ExecRequest{Command: "true"}); err != nil || run.Host != host {
			t.Errorf("%q: got %v, %v", flags, run, err)
		}
		err := gateway.Write(t.Context(), &pb.WriteRequest{SessionId: outside, Data: []byte("x")})
		if host == "gateway" {
			w.Must(err)
			continue
		}
		wantStatus(t, err, codes.NotFound, "")
		_, err = gateway.Run(t.Context(), &pb.ExecRequest{Command: "true", Elevated: true})
		wantStatus(t, err, codes.PermissionDenied, "must stay")
	}
	refusedCLI(w, "--agent", "pair", "--operator", "--require-sandbox")
	if got := logIn(w, "--agent", "robot", "--require-sandbox").CLI("exec", "--", "pwd"); got != "/workspace" {
		t.Errorf("the login's command ran in %q", got)
	}
}

func TestSandboxFlagTranslatesPatchesAndNamesBinds(t *testing.T) {
	w := jailWorld(t)
	w.Config("{}")
	project, tools := filepath.Join(w.UserHome, "project"), filepath.Join(w.UserHome, "tools")
	for _, dir := range []string{project, tools} {
		w.Must(os.Mkdir(dir, 0o755))
	}
	w.Must(os.WriteFile(filepath.Join(tools, "compile"), []byte("#!/bin/sh\n"), 0o755))
	w.Env = append(w.Env, "PATH="+tools+":"+os.Getenv("PATH"))
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = project }
	w.CLI("exec", "--", "compile")
	refusedCLI(w, "sandbox.binds", "exec", "--sandbox", "--", "compile")
	if text := w.CLI("sandbox", "explain", "--sandbox"); !strings.Contains(text, tools) || !strings.Contains(text, project) {
		t.Errorf("got %s", text)
	}

	// From a subfolder, the sandbox has the whole checkout.
	for _, dir := range []string{".git", "src"} {
		w.Must(os.Mkdir(filepath.Join(project, dir), 0o755))
	}
	gateway := w.GRPC()
	apply := func(lines ...string) error {
		_, err := gateway.Exec.ApplyPatch(t.Context(), &pb.ApplyPatchRequest{
			Input:    strings.Join(slices.Concat([]string{"*** Begin Patch"}, lines, []string{"*** End Patch"}), "\n"),
			Envelope: &pb.Envelope{Launch: &pb.Launch{Sandbox: true, Dir: []byte(project + "/src")}},
		})
		return err
	}
	w.Must(apply("*** Add File: "+project+"/src/a", "+"+project+"/a"))
	w.Must(apply("*** Update File: "+project+"/src/a", "*** Move to: "+project+"/src/b", "@@", " "+project+"/a", "+more"))
	if got, _ := os.ReadFile(filepath.Join(project, "src", "b")); string(got) != project+"/a\nmore\n" {
		t.Errorf("got %q", got)
	}
	for _, outside := range []string{project + "2/a", project + "/../tools/a"} {
		wantStatus(t, apply("*** Add File: "+outside, "+x"), codes.PermissionDenied, "workspace")
	}
}
