//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/reins/reins/services/pause"
)

// service is a program that is kept running, as a service manager would.
type service struct {
	name, metrics string
	argv, env     []string
	process       atomic.Pointer[os.Process]
	// held keeps it from being started again.
	held sync.Mutex
}

func (s *service) logFile() string { return filepath.Join(os.TempDir(), s.name+".log") }

func (s *service) pid() int {
	if process := s.process.Load(); process != nil {
		return process.Pid
	}
	return 0
}

// supervise returns when ctx has ended and the program has stopped.
func (s *service) supervise(ctx context.Context, v *verdict) {
	for more := true; more; more = pause.For(ctx, 20*time.Millisecond) {
		state, err := s.runOnce(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			v.violate(staysUp, "%s: %v", s.name, err)
			return
		case state.ExitCode() == 1:
			// It has said why: it can't start on a full disk, or can't tell what the database has stored.
			v.count(excuses, s.name+" exited with an error")
			pause.For(ctx, lookEvery)
		case state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL:
			v.violate(staysUp, "%s ended with %s", s.name, state)
		}
	}
}

func (s *service) runOnce(ctx context.Context) (*os.ProcessState, error) {
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, s.argv[0], append(s.argv[1:], "--metrics-listen", s.metrics)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.env, log, log, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	s.held.Lock()
	err = cmd.Start()
	s.process.Store(cmd.Process)
	s.held.Unlock()
	if err != nil {
		return nil, err
	}
	_ = cmd.Wait() // The state says how it went.
	s.process.Store(nil)
	return cmd.ProcessState, nil
}
