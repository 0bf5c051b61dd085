// Package stack runs the built programs in a throwaway home, for the end-to-end
// tests and the benchmark. It uses only the doors that users have.
package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
)

// Stack is a state folder, a user's home and a workspace, side by side in Dir.
type Stack struct {
	Bin, Dir, Home, UserHome, Workspace string
	// Env is all that the programs are given.
	Env []string
	// Prepare, when set, changes each command of the CLI before it starts.
	Prepare func(*exec.Cmd)
}

// New makes the folders. Nothing runs until a command needs it.
func New(bin string) (*Stack, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "reins-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	s := &Stack{Bin: bin, Dir: dir, Home: filepath.Join(dir, "state"), UserHome: filepath.Join(dir, "user")}
	s.Workspace = filepath.Join(s.Home, "workspace")
	s.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.UserHome, "SHELL=/bin/bash", "LANG=C.UTF-8", home.Variable + "=" + s.Home}
	return s, errors.Join(os.MkdirAll(s.Workspace, 0o700), os.Mkdir(s.UserHome, 0o700))
}

// Close stops the services and removes the folders.
func (s *Stack) Close() error {
	_, err := s.Reins("down")
	return errors.Join(err, os.RemoveAll(s.Dir))
}

// Configure writes reins.json.
func (s *Stack) Configure(text string) error {
	return os.WriteFile(filepath.Join(s.Home, "reins.json"), []byte(text), 0o644)
}

// Command returns a command of the CLI, to be run in the workspace.
func (s *Stack) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Bin, "reins"), args...)
	cmd.Env, cmd.Dir = s.Env, s.Workspace
	if s.Prepare != nil {
		s.Prepare(cmd)
	}
	return cmd
}

// Reins runs the CLI and returns its stdout, trimmed.
func (s *Stack) Reins(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("reins %s: %w: %s", strings.Join(args, " "), err, stderr.Bytes())
	}
	return strings.TrimSpace(string(stdout)), err
}

// Service is a part of `reins status --json`.
type Service struct {
	Pid                     int
	Ready                   bool
	GRPC, HTTP, Containment string
}

// Status is `reins status --json`.
type Status struct {
	Gateway, Host, Approver Service
	Running                 int
	Problems                []string
}

// Status asks the CLI.
func (s *Stack) Status() (Status, error) {
	var status Status
	text, err := s.Reins("status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(text), &status)
	}
	return status, err
}

// Client returns a Go client that acts as an agent. The services must be up.
func (s *Stack) Client(ctx context.Context, agent string) (*client.Client, error) {
	return client.Local(ctx, client.Options{Home: home.Dir(s.Home), Agent: agent, NoStart: true})
}
