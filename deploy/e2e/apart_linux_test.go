package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
)

// program runs one of the built programs other than the CLI.
func program(w *harness.World, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(w.Bin, name), args...)
	cmd.Env = w.Env
	return cmd
}

// supervise runs a service as systemd or Kubernetes would, until stop is called or the test ends.
func supervise(w *harness.World, name string, args ...string) (stop func()) {
	var log strings.Builder
	cmd := program(w, name, args...)
	cmd.Stderr = &log
	w.Must(cmd.Start())
	stop = func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			if err := cmd.Wait(); err != nil || w.T.Failed() {
				w.T.Errorf("%s: %v\n%s", name, err, &log)
			}
		}
	}
	w.T.Cleanup(stop)
	return stop
}

// machine returns a home that the CLI never starts services in.
func machine(t *testing.T, env ...string) *harness.World {
	w := harness.Remote(t, "", http.DefaultClient, nil)
	var err error
	w.Stack, err = stack.New(harness.Bin())
	w.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(w.Dir) })
	w.Env = append(w.Env, append(env, "GORACE=atexit_sleep_ms=0")...)
	return w
}

// reserved returns an address on which nothing else will listen: a free port of a loopback address that is this process's own.
func reserved(t *testing.T) string {
	pid := os.Getpid()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 64+pid>>16, pid>>8&255, pid&255))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// project replaces a folder's files as the kubelet does a ConfigMap's: all at once, behind a link.
func project(w *harness.World, dir, settings string) {
	version, err := os.MkdirTemp(dir, "..version")
	w.Must(err)
	for name, text := range map[string]string{"reins.json": settings, "exec-approvals.json": "{}"} {
		w.Must(os.WriteFile(filepath.Join(version, name), []byte(text), 0o444))
		_ = os.Symlink("..data/"+name, filepath.Join(dir, name))
	}
	w.Must(os.Symlink(version, dir+"/..new"))
	w.Must(os.Rename(dir+"/..new", dir+"/..data"))
}

func TestServicesApart(t *testing.T) {
	t.Parallel()
	keys, settings, gatewayAt, approverAt := t.TempDir(), t.TempDir(), reserved(t), reserved(t)
	for approverAt == gatewayAt {
		approverAt = reserved(t)
	}
	apart := func(folder, peer string) *harness.World {
		return machine(t, "REINS_IDENTITY_DIR="+filepath.Join(keys, folder), "REINS_CONFIG_DIR="+settings, peer)
	}
	gateway, approver := apart("gateway", "REINS_APPROVER_ADDRESS="+approverAt), apart("approver", "REINS_GATEWAY_ADDRESS="+gatewayAt)
	host := apart("host", "REINS_GATEWAY_ADDRESS="+gatewayAt)
	configure := func(mode string) {
		project(gateway, settings, fmt.Sprintf(`{gateway: {grpcListen: %q}, approver: {grpcListen: %q}, tools: {exec: {mode: %q}}}`, gatewayAt, approverAt, mode))
	}
	refused := func(w *harness.World, reason string, args ...string) {
		t.Helper()
		if exit := w.Try(nil, args...); exit.Code == 0 || !strings.Contains(exit.Stderr, reason) {
			t.Errorf("reins %s: want a refusal with %q, got %+v", args, reason, exit)
		}
	}
	ready := func() {
		t.Helper()
		for _, w := range []*harness.World{gateway, approver} {
			w.Await("both services", func() bool { return w.Try(nil, "status").Code == 0 })
		}
	}
	configure("full")
	gateway.Must(program(gateway, "reins-gateway", "identities", "--dir", keys).Run())
	refused(gateway, "supervisor", "up")

	// The approver waits for its certificate.
	stopApprover := supervise(approver, "reins-approver")
	stopGateway := supervise(gateway, "reins-gateway")
	ready()
	refused(gateway, "host=gateway", "exec", "--", "true")
	refused(gateway, "only it has the keys", "approvals", "list")
	refused(approver, "may not call", "exec", "--", "true")
	refused(approver, "may not call", "pair", "--operator")
	if link := approver.CLI("console", "--print-url"); !strings.Contains(link, "/signin#") {
		t.Errorf("the console's link is %q", link)
	}

	// Both restart with other keys for the rest: the gateway gains a host, and the approver's certificate is no good.
	stopApprover()
	stopGateway()
	gateway.Must(os.Link(filepath.Join(keys, "host/node.pub"), filepath.Join(keys, "gateway/node.pub")))
	gateway.Must(os.WriteFile(filepath.Join(approver.Home, "identity/approver.pem"), []byte("damaged"), 0o600))
	if program(host, "reins-node", "ready").Run() == nil {
		t.Error("a host that does not run is ready")
	}
	supervise(gateway, "reins-gateway")
	supervise(approver, "reins-approver")
	supervise(host, "reins-node", "--local")
	ready()
	host.Await("the host's link", func() bool { return program(host, "reins-node", "ready").Run() == nil })
	gateway.Await("a command", func() bool { return gateway.Try(nil, "exec", "--", "echo $REINS_APPROVER_ADDRESS.").Stdout == ".\n" })

	// A person who is admitted in two steps decides from a machine of their own.
	person := harness.New(t)
	half := gateway.CLI("pair", "--approver", "--name", "ann")
	refused(approver, "no such code", "people", "admit", "bob", half)
	refused(approver, "--admin", "people", "admit", "--admin", "ann", half)
	person.CLI("login", approver.CLI("people", "admit", "ann", half))
	configure("ask")
	done := make(chan harness.Exit, 1)
	go func() { done <- gateway.Try(nil, "exec", "--", "uname -s") }()
	person.Await("the request", func() bool { return strings.Contains(person.CLI("approvals", "list"), "uname") })
	person.CLI("approve", strings.Fields(strings.Split(person.CLI("approvals", "list"), "\n")[1])[0], "allow-once")
	if exit := <-done; exit.Stdout != "Linux\n" {
		t.Errorf("got %+v", exit)
	}
}

func TestIdentitiesAreNeverReplaced(t *testing.T) {
	t.Parallel()
	w, dir := machine(t), t.TempDir()
	makeAll := func() string {
		output, _ := program(w, "reins-gateway", "identities", "--dir", dir).CombinedOutput()
		return string(output)
	}
	read := func() string {
		key, err := os.ReadFile(dir + "/gateway/ca.key")
		w.Must(err)
		return string(key)
	}
	made, first, kept := makeAll(), read(), makeAll()
	keys, _ := filepath.Glob(dir + "/*/*.key")
	for i, key := range keys {
		keys[i] = strings.TrimPrefix(key, dir+"/")
	}
	if want := strings.Fields("approver/approver.key approver/console-approver.key approver/decider-ca.key approver/ticket.key gateway/ca.key gateway/request-hash.key host/node.key"); !slices.Equal(keys, want) {
		t.Errorf("the keys are %q", keys)
	}
	w.Must(os.Remove(dir + "/approver/ticket.key"))
	if partial := makeAll(); !strings.HasPrefix(made, "Made") || !strings.HasPrefix(kept, "Kept") || !strings.Contains(partial, "ticket.key does not") || read() != first {
		t.Errorf("it said %q, %q and %q", made, kept, partial)
	}
}

func TestSystemdUnits(t *testing.T) {
	t.Parallel()
	analyze, w := harness.Need(t, "systemd-analyze"), machine(t)
	units, _ := filepath.Glob("../systemd/reins*")
	for i, unit := range units {
		text, err := os.ReadFile(unit)
		w.Must(err)
		units[i] = filepath.Join(w.Dir, filepath.Base(unit))
		w.Must(os.WriteFile(units[i], []byte(strings.ReplaceAll(string(text), "/usr/local/bin", w.Bin)), 0o644))
	}
	if output, err := exec.Command(analyze, append([]string{"verify", "--man=no"}, units...)...).CombinedOutput(); err != nil || len(units) != 4 || strings.Contains(string(output), "reins") {
		t.Errorf("%q: %v\n%s", units, err, output)
	}

	// An operator's shell lacks the units' variable.
	operator := w.Env
	w.Env = append(slices.Clip(operator), "REINS_SUPERVISED=1")
	stopGateway := supervise(w, "reins-gateway")
	w.Await("the gateway", func() bool { return w.State().Gateway.Ready })
	supervise(w, "reins-approver")
	supervise(w, "reins-node", "--local")
	w.Await("the services", func() bool { return w.Try(nil, "status").Code == 0 })
	supervised := w.Env
	w.Env = operator
	w.Up()
	session := w.Start("until [ -e go ]; do sleep 0.05; done; echo done")
	stopGateway()
	if w.Try(nil, "exec", "--", "true").Code == 0 || w.Try(nil, "down").Code == 0 || w.State().Gateway.Pid != 0 {
		t.Error("the CLI did the supervisor's work")
	}
	w.Env = supervised
	supervise(w, "reins-gateway")
	w.Await("the services", func() bool { return w.Try(nil, "status").Code == 0 })
	w.Up()
	w.Write("go", "")
	w.Finish(session).Exited(0, "done\n")
}
