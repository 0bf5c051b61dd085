//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/store/testdb"
)

const (
	// patience is how long anything may take that must happen. It is no measure of speed.
	patience  = 4 * time.Minute
	lookEvery = 100 * time.Millisecond
	// lease is short, so that some faults outlast it.
	lease          = 5 * time.Second
	gatewayAddress = "127.0.0.1:7420"
)

// Limits this low make rings of the larger outputs, and make finished runs give way.
const settings = `{
	gateway: {grpcListen: %q, httpListen: "127.0.0.1:7421", hostGraceSeconds: %d},
	approver: {grpcListen: "127.0.0.1:7422", listen: "127.0.0.1:7423"},
	limits: {runOutputBytes: 1000000, hostOutputBytes: 32000000, outputRetentionSeconds: %d},
	tools: {exec: {mode: "ask"}},
	agents: {
		defaults: {sandbox: {binds: [%q, %q]}},
		entries: {
			"node-a": {tools: {exec: {worker: "node-a"}}}, "node-b": {tools: {exec: {worker: "node-b"}}},
			"sandbox-a": {sandbox: {mode: "all"}}, "sandbox-b": {sandbox: {mode: "all"}},
		},
	},
}`

// place is a host, and the agent whose commands run there.
type place string

func (p place) is(kind string) bool { return strings.HasPrefix(string(p), kind) }

// rig is a gateway with its host and approver, two nodes and two sandboxes.
type rig struct {
	options
	*stack.Stack
	verdict  *verdict
	marks    *marks
	places   []place
	services []*service
	// links carry the nodes' connections, and those to PostgreSQL.
	links    map[string]*stack.Balancer
	server   *testdb.Server
	gateway  *client.Client
	approver *client.Approver
	// undo is run backwards.
	undo []func() error

	mu   sync.Mutex
	jobs []*job
	// killedAt has when each target of a kill was last dead.
	killedAt map[string]time.Time
}

// newRig returns a rig to close even with an error.
func newRig(ctx context.Context, o options) (r *rig, err error) {
	r = &rig{options: o, verdict: newVerdict(), places: []place{"gateway", "node-a", "node-b", "sandbox-a", "sandbox-b"}, links: map[string]*stack.Balancer{}, killedAt: map[string]time.Time{}}
	if sandbox.SystemProgram("bwrap") == "" {
		return r, errors.New("needs bwrap")
	}
	if r.marks, err = newMarks(); err != nil {
		return r, err
	}
	r.undo = append(r.undo, r.marks.close)
	if r.Stack, err = r.newHome("gateway"); err != nil {
		return r, err
	}
	hostEnv := slices.Clone(r.Env)
	if o.postgres {
		if err := r.startPostgres(); err != nil {
			return r, err
		}
	}
	if err := r.configure(lease, 24*time.Hour); err != nil {
		return r, err
	}
	dir := home.Dir(r.Home)
	r.start("gateway", r.Env, daemon.Gateway)
	if err := await(ctx, "the gateway", func() bool { return daemon.Gateway.Ready(dir) }); err != nil {
		return r, err
	}
	r.undo = append(r.undo, func() error { return sandbox.StopAll(context.Background(), dir, sandbox.List(dir)) })
	r.start("approver", r.Env, daemon.Approver)
	r.start("host", hostEnv, daemon.Host, "--local")
	// The CLI would start those that it misses.
	if err := await(ctx, "the approver and the host", func() bool { return daemon.Approver.Ready(dir) && daemon.Host.Ready(dir) }); err != nil {
		return r, err
	}
	// One node contains its commands as the machine allows, and the other as in a pod.
	if err := errors.Join(r.startNode("node-a"), r.startNode("node-b", "REINS_CGROUP=0")); err != nil {
		return r, err
	}
	if r.gateway, err = r.Client(ctx, ""); err != nil {
		return r, err
	}
	r.undo = append(r.undo, r.gateway.Close)
	if r.approver, err = client.LocalApprover(ctx, client.Options{Home: dir, NoStart: true}); err != nil {
		return r, err
	}
	r.undo = append(r.undo, r.approver.Close)
	return r, r.awaitPlaces(ctx)
}

func (r *rig) close() (err error) {
	for _, undo := range slices.Backward(r.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// newHome makes a state folder whose data is on a small disk.
func (r *rig) newHome(disk string) (*stack.Stack, error) {
	s, err := stack.New(r.bin)
	if err != nil {
		return nil, err
	}
	rules := fmt.Sprintf(`{"version": 1, "agents": {"*": {"allowlist": [%q], "denylist": [%q]}}}`, r.marks.program(allowed), r.marks.program(forbidden))
	return s, errors.Join(os.Symlink(diskPath(disk), home.Dir(s.Home).Data()), os.WriteFile(filepath.Join(s.Home, "exec-approvals.json"), []byte(rules), 0o600))
}

func (r *rig) configure(lease, outputRetention time.Duration) error {
	text := fmt.Sprintf(settings, gatewayAddress, lease/time.Second, outputRetention/time.Second, r.marks.programs, filepath.Dir(r.marks.file.Name())+":rw")
	return home.WriteFile(filepath.Join(r.Home, "reins.json"), []byte(text))
}

func (r *rig) startPostgres() (err error) {
	// What it has written survives its crash, which is all that happens here.
	if r.server, err = testdb.NewServer("fsync=off"); err != nil {
		return err
	}
	r.undo = append(r.undo, r.server.Close)
	url, err := r.server.NewDatabase()
	if err != nil {
		return err
	}
	address, err := r.link("postgres", r.server.Address)
	r.Env = append(r.Env, home.DatabaseVariable+"="+strings.Replace(url, r.server.Address, address, 1))
	return err
}

func (r *rig) link(name, to string) (address string, err error) {
	link, err := stack.NewBalancer(to)
	if err != nil {
		return "", err
	}
	r.links[name], r.undo = link, append(r.undo, link.Close)
	return link.Address(), nil
}

func (r *rig) startNode(name string, env ...string) error {
	node, homeErr := r.newHome(name)
	address, linkErr := r.link(name, gatewayAddress)
	code, err := r.Reins("pair", "--name", name)
	if err = errors.Join(homeErr, linkErr, err); err == nil {
		r.start(name, append(node.Env, env...), daemon.Host, "--join", code, "--gateway", address)
	}
	return err
}

func (r *rig) start(name string, env []string, program daemon.Service, args ...string) {
	s := &service{
		name: name, metrics: fmt.Sprint("127.0.0.1:", 7430+len(r.services)),
		argv: append([]string{filepath.Join(r.Bin, string(program))}, args...), env: append(slices.Clip(env), "GORACE=atexit_sleep_ms=0"),
	}
	ctx, stop := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() { s.supervise(ctx, r.verdict) })
	r.services, r.undo = append(r.services, s), append(r.undo, func() error {
		stop()
		supervisor.Wait()
		return nil
	})
}

func (r *rig) awaitPlaces(ctx context.Context) (err error) {
	for _, p := range r.places {
		err = errors.Join(err, r.awaitPlace(ctx, p))
	}
	return err
}

// awaitPlace waits until a command runs there.
func (r *rig) awaitPlace(ctx context.Context, p place) error {
	ctx, cancel := context.WithTimeout(actingAs(ctx, string(p)), patience)
	defer cancel()
	var last string
	err := await(ctx, string(p), func() bool {
		run, err := r.gateway.Run(ctx, &pb.ExecRequest{Command: "true"})
		last = fmt.Sprint(run, err)
		return run.GetExitReason() == pb.ExitReason_EXIT_REASON_EXIT
	})
	if err != nil {
		return fmt.Errorf("%w: %s", err, last)
	}
	return nil
}

func await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		if !pause.For(ctx, lookEvery) {
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
