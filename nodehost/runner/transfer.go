package runner

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/nodehost/gate"
	"github.com/reins/reins/nodehost/proctree"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/transfer"
)

// judgeStart judges what is meant to run.
func (r *Runner) judgeStart(start *pb.Start) (*job, error) {
	if start.Transfer != nil {
		return r.judgeTransfer(start)
	}
	return r.judge(start, false)
}

// judgeTransfer judges a copy as the command with the same effect. The job's one path is the file.
func (r *Runner) judgeTransfer(start *pb.Start) (*job, error) {
	if err := transfer.Check(start.Transfer); err != nil {
		return nil, rpc.Invalid("%v", err)
	} else if name := string(start.Transfer.Upload.GetName()); name != "" && (filepath.Base(name) != name || !filepath.IsLocal(name)) {
		return nil, rpc.Invalid("%.300q is not the name of a file on %s", name, r.Name)
	} else if start.Patch != nil || start.Terminal != nil || len(start.Env) > 0 || !start.Lossless {
		return nil, rpc.Invalid("a transfer is a stream with no patch, terminal or env")
	}
	j, err := r.resolve(start)
	if err != nil {
		return nil, err
	}
	return j, j.user.Do(func() error {
		path, err := j.transferPath()
		if err != nil {
			return rpc.Invalid("~ can't be expanded on %s: %v", r.Name, err)
		}
		// No shell runs it, so it is written and read as POSIX everywhere.
		j.paths, j.request.Command, j.request.Shell.Name = []string{path}, transfer.Equivalent(start.Transfer, path), "sh"
		j.result = gate.Check(j.request)
		return nil
	})
}

// transferPath returns the absolute path of the file that is read or written.
func (j *job) transferPath() (_ string, err error) {
	request := j.start.Transfer
	given := filepath.FromSlash(string(request.Path))
	const separator = string(filepath.Separator)
	path := filepath.Join(j.request.Dir, given)
	if filepath.IsAbs(given) {
		path = filepath.Clean(given)
	} else if given == "~" || strings.HasPrefix(given, "~"+separator) {
		home := environ.Lookup(j.request.Env, "HOME")
		if !filepath.IsAbs(home) {
			home, err = os.UserHomeDir()
		}
		path = filepath.Join(home, given[1:])
	}
	if request.Upload == nil {
		return path, err
	} else if strings.HasSuffix(given, separator) {
		path += separator
	}
	return transfer.Destination(path, string(request.Upload.Name)), err
}

// spawnTransfer starts this program as the host's end of a copy.
func (r *Runner) spawnTransfer(p *process, j *job, log *output.Log) (err error) {
	// Its stderr is the receipt, so nothing like GODEBUG may reach it.
	spec := proctree.Spec{Dir: j.request.Dir, Env: []string{environ.RunIDVariable + "=" + j.start.RunId}}
	if root := os.Getenv("SYSTEMROOT"); root != "" {
		spec.Env = append(spec.Env, "SYSTEMROOT="+root)
	}
	if spec.Path, spec.Args, err = transfer.Helper(j.start.Transfer, j.paths[0]); err == nil {
		err = r.spawn(p, j, spec, log)
	}
	if err != nil {
		return rpc.Unavailable("%s could not start its own program to copy the file: %v", r.Name, err)
	}
	return nil
}
