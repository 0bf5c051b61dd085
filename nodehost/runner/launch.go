package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// launch spawns a job that may run. After an error nothing has.
func (r *Runner) launch(j *job, log *output.Log) (*process, error) {
	p, spawn := &process{}, r.spawnShell
	if j.start.Transfer != nil {
		spawn = r.spawnTransfer
	}
	p.touched.Store(&touch{})
	if err := spawn(p, j, log); err != nil {
		p.close()
		return nil, err
	}
	for _, use := range j.result.Used {
		r.uses.Note(use.Agent, use.Rule, use.Path, j.request.Now)
	}
	return p, nil
}

// script returns the text that the shell is to run.
func (r *Runner) script(j *job) (string, error) {
	var pinned string
	if len(j.start.Argv) > 0 && shell.IsPowerShell(r.Shell.Name) {
		argv := make([]string, len(j.start.Argv))
		for i, word := range j.start.Argv {
			argv[i] = string(word)
		}
		var err error
		if pinned, err = plan.PinArgv(argv, j.request.Dir, j.request.Env); err != nil {
			return "", rpc.Invalid("%.300q can't be given these arguments on %s: %v", argv[0], r.Name, err)
		}
	}
	if j.result.Confined {
		return j.result.Script, nil
	}
	return cmp.Or(pinned, j.request.Command), nil
}

func (r *Runner) spawnShell(p *process, j *job, log *output.Log) error {
	script, err := r.script(j)
	if err != nil {
		return err
	}
	spec := proctree.Spec{Path: r.Shell.Path, Dir: j.request.Dir, Env: j.request.Env}
	if j.result.Confined {
		spec.Env = j.result.Env
	}
	if len(script) >= r.Shell.MaxInline() {
		if p.script, err = r.writeScript(j, script); err != nil {
			return r.explain(err, j.request.Dir)
		}
	}
	if shell.IsPowerShell(r.Shell.Name) {
		spec.Args = r.Shell.PowerShellArgs(script, p.script, j.start.Terminal != nil)
	} else {
		spec.Args, spec.Env = r.posixCommand(j, script, p.script, spec.Env)
	}
	if err := r.spawn(p, j, spec, log); err != nil {
		return r.explain(err, j.request.Dir)
	}
	return nil
}

// spawn starts a program as the job's user, with its streams connected.
func (r *Runner) spawn(p *process, j *job, spec proctree.Spec, log *output.Log) (err error) {
	if user := j.user; user != nil {
		spec.IDs = append([]uint32{user.UID, user.GID}, user.Groups...)
	}
	defer func() {
		if !spec.Terminal {
			// Closing a nil or closed file does no harm.
			_, _, _ = spec.Stdin.Close(), spec.Stdout.Close(), spec.Stderr.Close()
		}
		p.startPumps()
	}()
	if err = p.connect(&spec, j.start, log); err == nil {
		err = errors.Join(j.user.Give(spec.Stdin), j.user.Give(spec.Stdout), j.user.Give(spec.Stderr))
	}
	if err == nil {
		p.tree, err = r.starter.Start(spec, j.user)
	}
	return err
}

// posixCommand returns the argv and environment that run a script, from its file if it has one.
func (r *Runner) posixCommand(j *job, script, file string, env []string) (args, newEnv []string) {
	if file != "" {
		script = shell.SourceScript(file)
	}
	if lent := j.start.Launch; lent != nil && lent.Umask != nil && *lent.Umask != r.Umask {
		// A mask belongs to the whole process, so the host can't set one for a single child.
		script = fmt.Sprintf("umask %03o; %s", *lent.Umask&0o777, script)
	}
	// An argv, like what policy has judged, names programs and never an alias or a function.
	if args = r.Shell.Args(script); len(j.start.Argv) > 0 || j.result.Confined {
		return args, env
	}
	return j.snapshot.Prepare(script, args, env)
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
