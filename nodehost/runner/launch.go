package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// process is a started command with all that must be cleared away after it.
type process struct {
	tree   *proctree.Tree
	dir    string
	stdin  *stdin
	pumps  []*pump
	script string
}

// close takes the last output. The tree must be gone.
func (p *process) close() {
	if p.stdin != nil {
		p.stdin.close()
	}
	for _, pump := range p.pumps {
		pump.finish()
	}
	if p.script != "" {
		_ = os.Remove(p.script)
	}
	if p.tree != nil {
		p.tree.Release()
	}
}

// launch checks a start and spawns it. After an error nothing has run.
func (r *Runner) launch(start *pb.Start, log *output.Log) (*process, error) {
	if err := r.admit(start); err != nil {
		return nil, err
	}
	dir, err := r.workdir(start)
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
	approvals, err := r.Approvals.Load()
	if err != nil {
		return rpc.Denied("nothing runs on %s until this is fixed: %v", r.Name, err)
	}
	if restriction := approvals.Restriction(start.AgentId); restriction != "" {
		return rpc.Denied("exec-approvals.json on %s sets %s, and this version can only enforce that by running nothing", r.Name, restriction)
	}
	for name, value := range start.Env {
		if err := environ.CheckOverride(name, value); err != nil {
			return rpc.Invalid("%v", err)
		}
	}
	return nil
}

func (r *Runner) workdir(start *pb.Start) (string, error) {
	dir, lent := start.Workspace, start.Launch.GetDir()
	if len(lent) > 0 {
		dir = string(lent)
	}
	workspace := dir
	if filepath.IsAbs(start.Workdir) {
		dir = filepath.Clean(start.Workdir)
	} else {
		dir = filepath.Join(dir, start.Workdir)
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir == workspace && len(lent) == 0 {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			return dir, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(start.Workdir, "~"):
		return "", rpc.Invalid("workdir %.300q does not exist on %s: ~ is not expanded, so give the full path", start.Workdir, r.Name)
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
	spec := proctree.Spec{Path: r.Shell.Path, Args: r.Shell.Args(script), Env: r.environment(start, p.dir), Dir: p.dir}
	// Closing a nil or closed file does no harm.
	defer func() { _, _, _ = spec.Stdin.Close(), spec.Stdout.Close(), spec.Stderr.Close() }()
	err := p.connect(&spec, start, log)
	if err == nil {
		p.tree, err = r.Launcher.Start(spec)
	}
	return err
}

// connect gives the command its three descriptors.
func (p *process) connect(spec *proctree.Spec, start *pb.Start, log *output.Log) (err error) {
	if p.stdin, spec.Stdin, err = openStdin(start); err != nil {
		return err
	}
	if spec.Stdout, err = p.addPump(log, false); err != nil {
		return err
	}
	if spec.Stderr = spec.Stdout; start.Lossless {
		spec.Stderr, err = p.addPump(log, true)
	}
	return err
}

func (p *process) addPump(log *output.Log, stderr bool) (*os.File, error) {
	ours, theirs, err := outputPipe()
	if err == nil {
		p.pumps = append(p.pumps, startPump(ours, func(data []byte) { log.Append(data, stderr) }))
	}
	return theirs, err
}

func (r *Runner) environment(start *pb.Start, dir string) []string {
	inherited := r.Env
	if lent := start.Launch.GetEnv(); len(lent) > 0 {
		inherited = make([]string, len(lent))
		for i, pair := range lent {
			inherited[i] = string(pair)
		}
	}
	return environ.Compose(environ.Inherited(inherited, start.PassEnv), start.Env, dir, start.RunId)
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
