package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reins/reins/nodehost/gate"
	"github.com/reins/reins/nodehost/snapshot"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/account"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/traceparent"
)

// job is a start, resolved on this machine and judged.
type job struct {
	start    *pb.Start
	user     *account.User
	snapshot *snapshot.Snapshot
	request  gate.Request
	result   *gate.Result
	// paths are what a patch would change, and changes what it has.
	paths    []string
	changes  *pb.PatchSummary
	warnings []string
}

func (j *job) verdict() pb.Verdict { return j.result.Judgement.Verdict }

// denial is the error for a job that policy forbids.
func (j *job) denial() error { return rpc.Denied("denied: %s", j.result.Judgement.Reason) }

// judge resolves a start and applies policy to it. A patch is judged by
// planning it, so one that is allowed is applied in the same step.
func (r *Runner) judge(start *pb.Start, explain bool) (*job, error) {
	j, err := r.resolve(start)
	if err != nil {
		return nil, err
	}
	j.request.Explain = explain
	err = j.user.Do(func() error {
		if start.Patch != nil {
			return j.patch(func() bool { return !explain && j.verdict() == pb.Verdict_VERDICT_ALLOW })
		}
		j.result = gate.Check(j.request)
		return nil
	})
	return j, err
}

func (r *Runner) resolve(start *pb.Start) (*job, error) {
	for name, value := range start.Env {
		if err := environ.CheckOverride(name, value); err != nil {
			return nil, rpc.Invalid("%v", err)
		}
	}
	if r.Localize != nil {
		if err := r.Localize(start); err != nil {
			return nil, err
		}
	}
	approvals, err := r.Approvals.Load()
	if r.SentApprovals != nil {
		approvals, err = r.SentApprovals(start.Approvals)
	}
	if err == nil {
		approvals, err = r.withGrants(approvals, start)
	}
	if err != nil {
		return nil, rpc.Denied("nothing runs on %s until this is fixed: %v", r.Name, err)
	}
	j := &job{start: start}
	if j.user, err = account.Lookup(start.RunAs); err != nil {
		return nil, rpc.Denied("tools.exec.runAs can't be honoured on %s, so nothing runs: %v", r.Name, err)
	}
	workspace := cmp.Or(string(start.Launch.GetDir()), start.Workspace)
	var dir string
	err = j.user.Do(func() (err error) {
		dir, err = r.workdir(workspace, start)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The snapshot is of the host's own user.
	if j.user == nil {
		var warning string
		if j.snapshot, warning = r.Snapshots.Current(context.Background()); warning != "" {
			j.warnings = append(j.warnings, rpc.Text(warning))
		}
	}
	command := string(start.Command)
	if len(start.Argv) > 0 {
		command = r.Shell.ArgvScript(start.Argv)
	}
	j.request = gate.Request{
		Command: command, Dir: dir, Workspace: workspace, StateDir: r.Home, Env: r.environment(j, dir), Overrides: start.Env,
		Stdin: len(start.Input) > 0 || start.OpenStdin, Shell: r.Shell, AgentID: start.AgentId, Policy: start.Policy, Approvals: approvals, Now: time.Now(),
	}
	return j, nil
}

// workdir resolves the directory that a start asks for. Only a configured workspace is created.
func (r *Runner) workdir(workspace string, start *pb.Start) (string, error) {
	asked := start.Workdir
	dir := filepath.Join(workspace, asked)
	if filepath.IsAbs(asked) {
		dir = filepath.Clean(asked)
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir == start.Workspace {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			return dir, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(asked, "~"):
		return "", rpc.Invalid("workdir %.300q does not exist on %s: ~ is not expanded, so give the full path", asked, r.Name)
	case errors.Is(err, fs.ErrNotExist):
		return "", rpc.Invalid("workdir %.300q does not exist on %s", dir, r.Name)
	case errors.Is(err, fs.ErrPermission) && start.RunAs != "":
		return "", rpc.Invalid("the user %q (tools.exec.runAs) may not use workdir %.300q on %s: set agents.defaults.workspace to a folder of that user", start.RunAs, dir, r.Name)
	case err != nil:
		return "", rpc.Invalid("workdir %.300q can't be used on %s: %v", dir, r.Name, errors.Unwrap(err))
	case !info.IsDir():
		return "", rpc.Invalid("workdir %.300q is not a directory on %s", dir, r.Name)
	}
	return dir, nil
}

func (r *Runner) environment(j *job, dir string) []string {
	start, inherited := j.start, r.Env
	if lent := start.Launch.GetEnv(); len(lent) > 0 {
		inherited = make([]string, len(lent))
		for i, pair := range lent {
			inherited[i] = string(pair)
		}
	}
	inherited = j.user.Environment(j.snapshot.Environment(environ.Inherited(inherited, start.PassEnv)))
	if inherited = environ.Prepend(inherited, start.PathPrepend); start.Terminal != nil {
		inherited = environ.InTerminal(inherited, cmp.Or(start.Term, "xterm-256color"))
	}
	if parent := traceparent.Parse(start.Traceparent); parent != "" {
		inherited = environ.InTrace(inherited, string(parent))
	}
	return environ.Compose(inherited, start.Env, dir, start.RunId)
}
