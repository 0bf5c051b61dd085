// Package service has the system's service manager keep a node running:
// systemd, launchd or that of Windows. It knows nothing of what a node does,
// and is never given a join code.
package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

const (
	name        = "reins-node"
	description = "Reins node: runs commands for a gateway"
	// Flag is the one flag that a manager passes. The program must answer it by calling Run.
	Flag = "service"
	// The node gets stopSeconds to end its commands, and is restarted restartSeconds after a failure.
	stopSeconds, restartSeconds = 30, 5
)

// Manager is a system's service manager. Install and Uninstall can be repeated, and return a report for the user.
type Manager interface {
	// Render returns what Install would register, and changes nothing.
	Render(Definition) (string, error)
	// Install registers the service and starts it, in place of an earlier one.
	Install(context.Context, Definition) (string, error)
	// Uninstall stops the service and removes it.
	Uninstall(context.Context) (string, error)
}

const notInstalled = "The service is not installed."

// Final is a failure that no restart can mend.
type Final struct{ error }

// Finally marks an error as Final.
func Finally(err error) error { return Final{err} }

func isFinal(err error) bool {
	_, final := errors.AsType[Final](err)
	return final
}

// Definition is what a service runs.
type Definition struct {
	Program string
	Home    home.Dir
	// Env is NAME=value pairs.
	Env []string
}

// Describe returns the definition that runs this program as it runs now.
func Describe(dir home.Dir) (Definition, error) {
	program, err := ownPath()
	d := Definition{Program: program, Home: dir, Env: []string{home.Variable + "=" + string(dir)}}
	for _, variable := range []string{"PATH", "SHELL", "HOME", "LANG"} {
		if value := os.Getenv(variable); value != "" {
			d.Env = append(d.Env, variable+"="+value)
		}
	}
	for _, text := range append([]string{program}, d.Env...) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return d, fmt.Errorf("a service can't record %q: it has a control character, or is not UTF-8", text)
		}
	}
	return d, err
}

// ownPath keeps a link by which the program was called, since an upgrade may move its target.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if called, err := exec.LookPath(os.Args[0]); err == nil {
		own, _ := os.Stat(path)
		if other, err := os.Stat(called); err == nil && os.SameFile(own, other) {
			path = called
		}
	}
	return filepath.Abs(path)
}

func logFile(dir home.Dir) string { return daemon.Node.LogFile(dir) }
