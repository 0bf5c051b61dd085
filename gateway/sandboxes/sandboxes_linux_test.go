package sandboxes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// adopted returns a manager that has found records, all of one real process.
func adopted(t *testing.T, settings string, records ...sandbox.Record) (*Manager, *exec.Cmd) {
	dir := home.Dir(t.TempDir())
	parsed, err := config.Parse(string(dir), []byte(settings))
	must(t, err)
	first := exec.Command("sleep", "600")
	must(t, first.Start())
	t.Cleanup(func() { _, _ = first.Process.Kill(), first.Wait() })
	must(t, os.MkdirAll(sandbox.Dir(dir), 0o700))
	for _, record := range records {
		record.Backend = string(config.BackendBwrap)
		record.Began(first.Process.Pid)
		must(t, record.Save(dir))
	}
	m := &Manager{Home: dir, Hosts: &hosts.Server{Log: hclog.NewNullLogger()}, Settings: func() *config.Config { return parsed }}
	m.Hosts.SandboxAlive, m.Hosts.Settings = m.Alive, m.Settings
	m.Adopt()
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // No host will come, so none is to be watched for.
	m.Hosts.Local = &hosts.Host{}
	m.Hosts.Start(ctx, nil)
	return m, first
}

func TestOnlyTheDeadMakeRoomAtTheLimit(t *testing.T) {
	records := make([]sandbox.Record, maxRunning)
	for i := range records {
		records[i] = sandbox.Record{ID: fmt.Sprint("box", i), Agents: []string{"main"}}
	}
	// The bind stops a start that has got past the limit.
	m, first := adopted(t, `{agents: {defaults: {sandbox: {binds: ["/no/such"]}}}}`, records...)
	link := func(want string, running int) {
		t.Helper()
		_, err := m.Link(t.Context(), Request{Agent: m.Settings().Agent("main"), AgentID: "main"})
		if err == nil || !strings.Contains(err.Error(), want) || len(sandbox.List(m.Home)) != running {
			t.Errorf("got %v and %d records, want %q and %d", err, len(sandbox.List(m.Home)), want, running)
		}
	}
	link("256 sandboxes already", maxRunning)
	_, _ = first.Process.Kill(), first.Wait()
	link("/no/such", 0)
}

func TestAllowHostsAreThoseOfEveryAgentNow(t *testing.T) {
	m, _ := adopted(t, `{agents: {defaults: {sandbox: {scope: "shared", allowHosts: ["a.example", "b.example"]}}, entries: {less: {sandbox: {allowHosts: ["b.example"]}}}}}`,
		sandbox.Record{ID: "own", Agents: []string{"main"}}, sandbox.Record{ID: "both", Agents: []string{"main", "less"}})
	if got := fmt.Sprint(m.AllowHosts("own"), m.AllowHosts("both"), m.AllowHosts("unknown")); got != "[a.example b.example] [b.example] []" {
		t.Errorf("got %s", got)
	}
	id := func(agent string) string {
		return m.Describe(Request{Agent: m.Settings().Agent(agent), AgentID: agent}).ID
	}
	if id("main") != id("other") || id("main") == id("less") {
		t.Error("agents must share a sandbox exactly if their allowHosts are the same")
	}
}

func TestALimitThatCannotBeEnforcedIsAnError(t *testing.T) {
	limits := cgroupLimits(config.SandboxLimits{Processes: 50})
	// Neither a plain folder nor no folder is a cgroup.
	plain := filepath.Join(t.TempDir(), "own")
	must(t, os.Mkdir(plain, 0o755))
	for _, own := range []func(string) (string, error){
		func(string) (string, error) { return plain, nil },
		func(string) (string, error) { return "", errors.New("not mounted") },
	} {
		if _, err := confine("box", limits, own); err == nil || !strings.Contains(err.Error(), "limit on "+cgroups.Pids+" can't be enforced") {
			t.Errorf("got %v", err)
		}
	}
}
