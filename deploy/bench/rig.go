package main

import (
	"context"
	"errors"
	"os/exec"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/client"
)

// rig is a throwaway stack, with what the doors keep open between samples.
type rig struct {
	*stack.Stack
	options options
	bash    string

	// These are set by start.
	status stack.Status
	grpc   *client.Client
	http   *httpClient

	// host is where the doors are compared, as in an exec request.
	host string
	// ssh is nil until a comparison needs it.
	ssh *openSSH

	mu  sync.Mutex
	mcp map[string]*mcp.ClientSession
}

// withRig lends a stack that has not been started, and clears it away afterwards.
func withRig(o options, use func(*rig) error) (err error) {
	r := &rig{options: o, mcp: map[string]*mcp.ClientSession{}}
	// Looked up once, so that the floor doesn't pay for it.
	if r.bash, err = exec.LookPath("bash"); err != nil {
		return err
	}
	if r.Stack, err = stack.New(o.bin); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	r.UseEngine()
	if o.noCgroup {
		r.Env = append(r.Env, "REINS_CGROUP=0")
	}
	return use(r)
}

func (r *rig) start(ctx context.Context) (err error) {
	if _, err = r.Reins("up"); err != nil {
		return err
	}
	if r.status, err = r.Status(); err != nil {
		return err
	}
	token, err := r.Reins("token", "create")
	if err != nil {
		return err
	}
	r.http = newHTTPClient(r.status.Gateway.HTTP, token)
	r.grpc, err = r.Client(ctx, "")
	return err
}

func (r *rig) close() error {
	for _, session := range r.mcp {
		_ = session.Close()
	}
	if r.ssh != nil {
		r.ssh.close()
	}
	if r.http != nil {
		r.http.CloseIdleConnections()
	}
	if r.grpc != nil {
		_ = r.grpc.Close()
	}
	return r.Close()
}

// shell returns a command in the directory and environment that the stack has.
func (r *rig) shell(command string) *exec.Cmd {
	return &exec.Cmd{Path: r.bash, Args: []string{"bash", "-c", command}, Env: r.Env, Dir: r.Workspace}
}

// few returns a count of samples or the like, cut down for a quick run.
func (r *rig) few(count int) int {
	if r.options.quick {
		return max(1, count/10)
	}
	return count
}
