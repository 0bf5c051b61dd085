//go:build unix

package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/reins/reins/services/home"
)

// Native returns the manager for this system and user.
func Native() (Manager, error) {
	uid := os.Geteuid()
	switch {
	case runtime.GOOS == "linux" && uid == 0:
		return systemd{dir: "/etc/systemd/system"}, nil
	case runtime.GOOS == "linux":
		dir, err := os.UserConfigDir()
		return systemd{dir: filepath.Join(dir, "systemd", "user"), uid: uid}, err
	case runtime.GOOS == "darwin" && uid == 0:
		return nil, errors.New("the service belongs to a user's login session: run this without sudo")
	case runtime.GOOS == "darwin":
		dir, err := os.UserHomeDir()
		return launchd{dir: filepath.Join(dir, "Library", "LaunchAgents"), uid: uid}, err
	}
	return nil, fmt.Errorf("there is no service for %s: have your supervisor run `reins-node`", runtime.GOOS)
}

// Run calls serve for a manager. After a Final error it exits in the way that prevents a restart.
func Run(ctx context.Context, _ home.Dir, serve func(context.Context) error) error {
	err := serve(ctx)
	if !isFinal(err) {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	// launchd tells only success from failure.
	if runtime.GOOS != "darwin" {
		os.Exit(finalStatus)
	}
	return nil
}
