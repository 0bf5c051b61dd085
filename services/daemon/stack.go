package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

const (
	checkEvery   = 2 * time.Millisecond
	startTimeout = 30 * time.Second
	// databasePatience is how long a start waits with a service whose database is away.
	databasePatience = 5 * time.Second
	// stopTimeout leaves a host time to end its commands.
	stopTimeout = 15 * time.Second
	// A log above this size is set aside when its service next starts.
	maxLogBytes = 10 << 20
)

// Ready reports whether a service runs and has announced itself.
func (s Service) Ready(dir home.Dir) bool { return s.Running(dir) && s.Info(dir).Pid != 0 }

// HasHost reports whether the stack has a host of its own, which a replica does not.
func HasHost() bool {
	address, _ := home.ReplicaAddress() // The gateway refuses a bad one.
	return address == ""
}

// Up starts those of the services that are not running, outside the caller's
// session and with the given environment, and returns when all are ready.
func Up(ctx context.Context, dir home.Dir, env []string) error {
	if Gateway.Ready(dir) && (Host.Ready(dir) || !HasHost()) && Approver.Ready(dir) {
		return nil
	} else if err := refuseSupervised(dir); err != nil {
		return err
	}
	return exclusively(ctx, dir, func() error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		// The gateway makes the others' certificates.
		if err := Gateway.start(ctx, dir, env); err != nil {
			return err
		}
		var group errgroup.Group
		if HasHost() {
			group.Go(func() error { return Host.start(ctx, dir, env) })
		}
		group.Go(func() error { return Approver.start(ctx, dir, env) })
		return group.Wait()
	})
}

// Down stops the services and their commands.
func Down(ctx context.Context, dir home.Dir) error {
	if err := refuseSupervised(dir); err != nil {
		return err
	}
	return exclusively(ctx, dir, func() error {
		// On a full disk this fails, which must not prevent the stop either.
		_ = os.WriteFile(stopFile(dir), []byte(time.Now().Format(time.RFC3339Nano)), 0o600)
		// The host goes first and needs a gateway to record its results. Should
		// none start, they are recorded as lost, which must not prevent the stop.
		sandboxes := sandbox.List(dir)
		if Host.Running(dir) || slices.ContainsFunc(sandboxes, sandbox.Record.Alive) {
			_ = Gateway.start(ctx, dir, os.Environ())
		}
		err := errors.Join(sandbox.StopAll(ctx, dir, sandboxes), Host.stop(ctx, dir), Approver.stop(ctx, dir), Gateway.stop(ctx, dir))
		// A call may have started one meanwhile.
		return errors.Join(err, sandbox.StopAll(ctx, dir, sandbox.List(dir)))
	})
}

func stopFile(dir home.Dir) string { return filepath.Join(dir.Run(), "stopped") }

// StoppedSince reports whether Down was called after a time, which tells a stop from a crash.
func StoppedSince(dir home.Dir, since time.Time) bool {
	text, _ := os.ReadFile(stopFile(dir))
	stopped, err := time.Parse(time.RFC3339Nano, string(text))
	return err == nil && stopped.After(since)
}

// BareEnv returns the part of this process's environment that describes the
// user and the machine, without what belongs to one project or one command.
func BareEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		pair = strings.ToUpper(pair)
		return !slices.ContainsFunc([]string{
			"PATH=", "HOME=", "USER=", "LOGNAME=", "SHELL=", "ZDOTDIR=", "LANG=", "LC_", "TZ=", "TMPDIR=", "XDG_", "SSH_AUTH_SOCK=", "SSL_CERT_",
			"HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "REINS_", "OPENCLAW_", "DOCKER_", "CONTAINER_", "CONTAINERS_", "OTEL_", "GODEBUG=", "GOGC=", "GORACE=", "SYSTEMROOT=", "USERPROFILE=",
		}, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}

func exclusively(ctx context.Context, dir home.Dir, change func() error) error {
	if err := dir.Create(); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir.Run(), "stack.lock"))
	if _, err := lock.TryLockContext(ctx, checkEvery); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

func (s Service) start(ctx context.Context, dir home.Dir, env []string) error {
	var child *child
	for began := time.Now(); ; {
		if child == nil && !s.Running(dir) {
			var err error
			if child, err = s.spawn(dir, env); err != nil {
				return err
			}
		}
		var failed chan error
		if child != nil {
			failed = child.failed
		}
		if s.Ready(dir) && (child == nil || s.Info(dir).Pid == child.pid) {
			return nil
		}
		if time.Since(began) > databasePatience {
			if waiting := s.Info(dir).Waiting; waiting.Pid != 0 {
				return fmt.Errorf("%s waits for its database, and gets ready when that is back: %s", s, waiting.Why)
			}
		}
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): see %s", s, context.Cause(ctx), s.LogFile(dir))
		case <-time.After(checkEvery):
		}
	}
}

type child struct {
	pid int
	// failed receives what the service wrote, should it exit.
	failed chan error
}

func (s Service) spawn(dir home.Dir, env []string) (*child, error) {
	program, err := s.program()
	if err != nil {
		return nil, err
	}
	path := s.LogFile(dir)
	if stat, err := os.Stat(path); err == nil && stat.Size() > maxLogBytes {
		_ = os.Rename(path, path+".old")
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	if s == Host {
		cmd.Args = append(cmd.Args, "--local")
		env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return name == home.DatabaseVariable || environ.IsExporterHeaders(name)
		})
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(dir), log, log
	cmd.Env = append(slices.Clip(env), home.Variable+"="+string(dir))
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := &child{pid: cmd.Process.Pid, failed: make(chan error, 1)}
	go func() {
		exit := cmd.Wait()
		written, _ := os.ReadFile(path)
		written = bytes.TrimSpace(written[min(earlier, int64(len(written))):])
		started.failed <- fmt.Errorf("%s did not start (%w):\n%s", s, exit, written)
	}()
	return started, nil
}

// program prefers the copy beside the running program, which is of the same version.
func (s Service) program() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), string(s))); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(string(s))
	if err != nil {
		return "", fmt.Errorf("%s is neither beside this program nor on PATH: install all four programs in one folder", s)
	}
	return path, nil
}

func (s Service) stop(ctx context.Context, dir home.Dir) error {
	var process *os.Process
	deadline := time.After(stopTimeout)
	for s.Running(dir) {
		info := s.Info(dir)
		if pid := cmp.Or(info.Pid, info.Waiting.Pid); process == nil && pid != 0 {
			if process, _ = os.FindProcess(pid); process != nil {
				terminate(process)
			}
		}
		select {
		case <-deadline:
			if process == nil || process.Kill() != nil {
				return fmt.Errorf("%s does not stop: see %s", s, s.LogFile(dir))
			}
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(checkEvery):
		}
	}
	return nil
}
