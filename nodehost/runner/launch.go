package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// launch spawns a job that may run. After an error nothing has.
func (r *Runner) launch(j *job, log *output.Log) (*process, error) {
	p := &process{}
	p.touched.Store(&touch{})
	if err := r.spawn(p, j, log); err != nil {
		p.close()
		return nil, r.explain(err, j.request.Dir)
	}
	for _, use := range j.result.Used {
		r.uses.Note(use.Agent, use.Rule, use.Path, j.request.Now)
	}
	return p, nil
}

func (r *Runner) spawn(p *process, j *job, log *output.Log) (err error) {
	start, script, env := j.start, j.request.Command, j.request.Env
	if j.result.Confined {
		script, env = j.result.Script, j.result.Env
	}
	if len(script) >= shell.MaxInline {
		if p.script, err = r.writeScript(j, script); err != nil {
			return err
		}
		script = shell.SourceScript(p.script)
	}
	if lent := start.Launch; lent != nil && lent.Umask != nil && *lent.Umask != r.Umask {
		// A mask belongs to the whole process, so the host can't set one for a single child.
		script = fmt.Sprintf("umask %03o; %s", *lent.Umask&0o777, script)
	}
	spec := proctree.Spec{Path: r.Shell.Path, Dir: j.request.Dir, Args: r.Shell.Args(script), Env: env}
	// An argv, like what policy has judged, names programs and never an alias or a function.
	if len(start.Argv) == 0 && !j.result.Confined {
		spec.Args, spec.Env = j.snapshot.Prepare(script, spec.Args, spec.Env)
	}
	if user := j.user; user != nil {
		spec.IDs = append([]uint32{user.UID, user.GID}, user.Groups...)
	}
	defer func() {
		if !spec.Terminal {
			// Closing a nil or closed file does no harm.
			_, _, _ = spec.Stdin.Close(), spec.Stdout.Close(), spec.Stderr.Close()
		}
	}()
	if err = p.connect(&spec, start, log); err == nil {
		err = errors.Join(j.user.Give(spec.Stdin), j.user.Give(spec.Stdout), j.user.Give(spec.Stderr))
	}
	if err == nil {
		p.tree, err = r.Launcher.Start(spec)
	}
	return err
}

// writeScript stores a script where the job's user can read it and nobody but the host can change it.
func (r *Runner) writeScript(j *job, script string) (string, error) {
	dir := r.scripts
	if j.user != nil {
		dir = os.TempDir()
	}
	file, err := os.CreateTemp(dir, "reins-script-")
	if err != nil {
		return "", err
	}
	if _, err = file.WriteString(script); err == nil && j.user != nil {
		err = errors.Join(file.Chown(-1, int(j.user.GID)), file.Chmod(0o640))
	}
	return file.Name(), errors.Join(err, file.Close())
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
