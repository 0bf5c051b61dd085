package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/nodehost/snapshot"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// launch checks a start and spawns it. After an error nothing has run.
func (r *Runner) launch(start *pb.Start, log *output.Log) (*process, error) {
	if err := r.admit(start); err != nil {
		return nil, err
	}
	dir, err := r.workdir(start.Workspace, start.Launch, start.Workdir)
	if err != nil {
		return nil, err
	}
	p := &process{dir: dir}
	if err := r.spawn(p, start, log); err != nil {
		p.close()
		return nil, r.explain(err, dir)
	}
	return p, nil
}

func (r *Runner) admit(start *pb.Start) error {
	if start.RunId == "" || strings.Trim(start.RunId, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return rpc.Invalid("bad run id %.40q", start.RunId)
	}
	for name, value := range start.Env {
		if err := environ.CheckOverride(name, value); err != nil {
			return rpc.Invalid("%v", err)
		}
	}
	return r.permit(start.AgentId)
}

// permit applies the host's own approvals file.
func (r *Runner) permit(agentID string) error {
	approvals, err := r.Approvals.Load()
	if err != nil {
		return rpc.Denied("nothing runs on %s until this is fixed: %v", r.Name, err)
	}
	if restriction := approvals.Restriction(agentID); restriction != "" {
		return rpc.Denied("exec-approvals.json on %s sets %s, and this version can only enforce that by running nothing", r.Name, restriction)
	}
	return nil
}

// workdir resolves a directory from the workspace, or from the lent one. Only a configured workspace is created.
func (r *Runner) workdir(dir string, launch *pb.Launch, asked string) (string, error) {
	lent := launch.GetDir()
	if len(lent) > 0 {
		dir = string(lent)
	}
	workspace := dir
	if filepath.IsAbs(asked) {
		dir = filepath.Clean(asked)
	} else {
		dir = filepath.Join(dir, asked)
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir == workspace && len(lent) == 0 {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			return dir, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(asked, "~"):
		return "", rpc.Invalid("workdir %.300q does not exist on %s: ~ is not expanded, so give the full path", asked, r.Name)
	case errors.Is(err, fs.ErrNotExist):
		return "", rpc.Invalid("workdir %.300q does not exist on %s", dir, r.Name)
	case err != nil:
		return "", rpc.Invalid("workdir %.300q can't be used on %s: %v", dir, r.Name, errors.Unwrap(err))
	case !info.IsDir():
		return "", rpc.Invalid("workdir %.300q is not a directory on %s", dir, r.Name)
	}
	return dir, nil
}

func (r *Runner) spawn(p *process, start *pb.Start, log *output.Log) error {
	script := string(start.Command)
	if len(start.Argv) > 0 {
		script = shell.ArgvScript(start.Argv)
	}
	if len(script) >= shell.MaxInline {
		p.script = filepath.Join(r.scripts, start.RunId)
		if err := os.WriteFile(p.script, []byte(script), 0o600); err != nil {
			return err
		}
		script = shell.SourceScript(p.script)
	}
	if lent := start.Launch; lent != nil && lent.Umask != nil && *lent.Umask != r.Umask {
		// A mask belongs to the whole process, so the host can't set one for a single child.
		script = fmt.Sprintf("umask %03o; %s", *lent.Umask&0o777, script)
	}
	snapshot, warning := r.Snapshots.Current(context.Background())
	if warning != "" {
		p.warnings = append(p.warnings, rpc.Text(warning))
	}
	spec := proctree.Spec{Path: r.Shell.Path, Dir: p.dir, Args: r.Shell.Args(script), Env: r.environment(start, p.dir, snapshot)}
	// An argv names a program, never an alias or a function.
	if len(start.Argv) == 0 {
		spec.Args, spec.Env = snapshot.Prepare(script, spec.Args, spec.Env)
	}
	defer func() {
		if !spec.Terminal {
			// Closing a nil or closed file does no harm.
			_, _, _ = spec.Stdin.Close(), spec.Stdout.Close(), spec.Stderr.Close()
		}
	}()
	err := p.connect(&spec, start, log)
	if err == nil {
		p.tree, err = r.Launcher.Start(spec)
	}
	return err
}

func (r *Runner) environment(start *pb.Start, dir string, snapshot *snapshot.Snapshot) []string {
	inherited := r.Env
	if lent := start.Launch.GetEnv(); len(lent) > 0 {
		inherited = make([]string, len(lent))
		for i, pair := range lent {
			inherited[i] = string(pair)
		}
	}
	inherited = environ.Prepend(snapshot.Environment(environ.Inherited(inherited, start.PassEnv)), start.PathPrepend)
	if start.Terminal != nil {
		inherited = environ.InTerminal(inherited, cmp.Or(start.Term, "xterm-256color"))
	}
	return environ.Compose(inherited, start.Env, dir, start.RunId)
}

func (r *Runner) explain(err error, dir string) error {
	switch {
	case errors.Is(err, syscall.E2BIG):
		return status.Errorf(codes.OutOfRange, "env is larger than the system of %s allows (on Linux, 128 KiB a variable): pass the data as input", r.Name)
	case errors.Is(err, fs.ErrPermission):
		return rpc.Invalid("%s may not enter workdir %.300q or run %s: %v", r.Name, dir, r.Shell.Path, err)
	}
	return rpc.Unavailable("%s could not start the command: %v", r.Name, err)
}
