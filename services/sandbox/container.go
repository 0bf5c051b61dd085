package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// enginePatience bounds a call to an engine that should answer at once.
const enginePatience = 30 * time.Second

// errEngineDown is for an engine that refuses or has been removed. One that hangs likely still runs its containers.
var errEngineDown = errors.New("its container can't be removed now")

// Engine is docker or podman, driven through its program.
type Engine struct {
	Program string `json:"program"`
	// Address has the variables that chose it, so that any later process reaches the same one.
	Address []string `json:"address,omitempty"`
}

// FindEngine returns the engine that this process's environment names.
func FindEngine(name string) (Engine, error) {
	program := SystemProgram(name)
	if program == "" {
		return Engine{}, fmt.Errorf("%s is in no system folder on the gateway's PATH: install it, or choose another sandbox.backend", name)
	}
	own := []string{"DOCKER_HOST=", "DOCKER_CONTEXT=", "DOCKER_CONFIG=", "DOCKER_TLS", "DOCKER_CERT_PATH="}
	if name == "podman" {
		own = []string{"CONTAINER_", "CONTAINERS_", "XDG_CONFIG_HOME=", "XDG_DATA_HOME="}
	}
	return Engine{Program: program, Address: variables(append(own, "XDG_RUNTIME_DIR=")...)}, nil
}

func variables(prefixes ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}

// Name is docker or podman.
func (e Engine) Name() string { return filepath.Base(e.Program) }

// Command returns a call of the engine's program, which finds its helpers only where no sandbox can write.
func (e Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, e.Program, args...)
	path := "PATH=" + strings.Join(SystemDirs(), ":")
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = slices.Concat(variables("HOME=", "USER=", "TMPDIR=", "DBUS_SESSION_BUS_ADDRESS=", "SSH_AUTH_SOCK="), e.Address, []string{path})
	return cmd
}

// Ask returns what a short call prints.
func (e Engine) Ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, enginePatience)
	defer cancel()
	var said bytes.Buffer
	cmd := e.Command(ctx, args...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %.500s", e.Name(), args[0], err, strings.Join(strings.Fields(said.String()), " "))
	}
	return strings.TrimSpace(string(out)), nil
}

// Away words the failure of a call that any working engine would answer.
func (e Engine) Away(err error) error {
	return fmt.Errorf("the %[1]s engine does not answer: start it, and check that `%[1]s info` works for this user (%w)", e.Name(), err)
}

// Container is a sandbox in an engine. Its name is never used again.
type Container struct {
	Engine Engine `json:"engine"`
	Name   string `json:"name"`
}

func (c Container) listed(ctx context.Context, flags string) (bool, error) {
	ids, err := c.Engine.Ask(ctx, "ps", flags, "--filter", "name="+c.Name)
	if err != nil {
		return false, c.Engine.Away(err)
	}
	return ids != "", nil
}

// Running asks the engine.
func (c Container) Running(ctx context.Context) (bool, error) { return c.listed(ctx, "-q") }

// remove returns once the engine has forgotten the container.
func (c Container) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopPatience+enginePatience)
	defer cancel()
	// These fail for one that has ended, and that the engine removes by itself.
	_, _ = c.Engine.Ask(ctx, "stop", "-t", fmt.Sprint(stopPatience.Seconds()), c.Name)
	for {
		exists, err := c.listed(ctx, "-aq")
		if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() || errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%w: %w", errEngineDown, err)
		} else if err != nil || !exists {
			return err
		} else if _, err := c.Engine.Ask(ctx, "rm", "--force", "--volumes", c.Name); err != nil {
			time.Sleep(50 * time.Millisecond)
		}
	}
}
