//go:build unix

package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	unit = name + ".service"
	// finalStatus is EX_CONFIG, after which systemd leaves the unit failed.
	finalStatus = 78
)

// systemd is the system's manager for root, and otherwise the user's own.
type systemd struct {
	// dir holds the unit.
	dir string
	uid int
}

func (s systemd) path() string { return filepath.Join(s.dir, unit) }

func (s systemd) scope() string {
	if s.uid == 0 {
		return "--system"
	}
	return "--user"
}

// unitQuote makes one word. It leaves $ alone, which is plain in Environment and in a program's path.
func unitQuote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

func (s systemd) Render(d Definition) (string, error) {
	if strings.ContainsAny(d.Program, `"'\`) {
		return "", fmt.Errorf("systemd runs no program with a quote or a backslash in its path: move %s", d.Program)
	}
	lines, target := []string{"[Unit]", "Description=" + description, "StartLimitIntervalSec=0", "", "[Service]", "Type=exec"}, "default.target"
	if s.uid == 0 {
		lines, target = append(lines, "User=root"), "multi-user.target"
	}
	lines = append(lines, "ExecStart="+unitQuote(d.Program)+" --"+Flag)
	for _, pair := range d.Env {
		lines = append(lines, "Environment="+unitQuote(pair))
	}
	return strings.Join(append(lines,
		"Restart=on-failure", fmt.Sprint("RestartSec=", restartSeconds),
		"# The node was revoked, or has not joined.", fmt.Sprint("RestartPreventExitStatus=", finalStatus),
		"# Each command gets a cgroup, and the node ends its commands itself.", "Delegate=yes", "KillMode=mixed", "OOMPolicy=continue",
		fmt.Sprint("TimeoutStopSec=", stopSeconds),
		"", "[Install]", "WantedBy="+target, ""), "\n"), nil
}

func (s systemd) Install(ctx context.Context, d Definition) (string, error) {
	text, err := s.Render(d)
	if err != nil {
		return "", err
	}
	// Asked first, so that no unit is left where nothing reads it.
	if err := control(ctx, "systemctl", s.scope(), "show", "--property=Version"); err != nil {
		return "", fmt.Errorf("systemd does not answer (a user's own needs a real login, not su or sudo; without systemd, have your supervisor run `reins-node`): %w", err)
	} else if err := save(s.path(), text); err != nil {
		return "", err
	}
	for _, step := range [][]string{{"daemon-reload"}, {"enable", unit}, {"restart", unit}} {
		if err := control(ctx, "systemctl", append([]string{s.scope()}, step...)...); err != nil {
			return "", fmt.Errorf("%s is written, but not running: %w", s.path(), err)
		}
	}
	report := fmt.Sprintf("Installed and started %s.\nIts log: journalctl %s -u %s\n", s.path(), s.scope(), name)
	if s.uid == 0 {
		return report + "It starts at boot. Commands run as root, unless tools.exec.runAs names another user.", nil
	}
	user := strconv.Itoa(s.uid)
	if err := control(ctx, "loginctl", "--no-ask-password", "enable-linger", user); err != nil {
		return report + fmt.Sprintf("Unless lingering is on, it runs only while you are logged in: run `sudo loginctl enable-linger %s`. (%v)", user, err), nil
	}
	return report + "Lingering is on, so it starts at boot and outlasts your login.", nil
}

func (s systemd) Uninstall(ctx context.Context) (string, error) {
	if _, err := os.Lstat(s.path()); errors.Is(err, fs.ErrNotExist) {
		return notInstalled, nil
	}
	if err := control(ctx, "systemctl", s.scope(), "disable", "--now", unit); err != nil {
		return "", err
	}
	// A revoked node's unit would stay listed as failed. For any other this may fail.
	_ = control(ctx, "systemctl", s.scope(), "reset-failed", unit)
	if err := os.Remove(s.path()); err != nil {
		return "", err
	}
	return "Stopped and removed " + s.path() + ".", control(ctx, "systemctl", s.scope(), "daemon-reload")
}
