package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
)

// unprivileged returns a command of an ordinary user, since root's unit would go to the machine's own /etc.
func unprivileged(node *stack.Node, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(node.Bin, "reins-node"), args...)
	cmd.Env, cmd.Dir = node.Env, node.UserHome
	node.Prepare(cmd)
	return cmd
}

// newServiceNode has only a fake systemctl and loginctl on its PATH, which record their calls in its home.
func newServiceNode(w *harness.World) *stack.Node {
	node := w.NewNode()
	fakes := filepath.Join(node.Dir, "fakes 100%")
	w.Must(os.Mkdir(fakes, 0o755))
	for _, program := range []string{"systemctl", "loginctl"} {
		script := "#!/bin/sh\necho " + program + ` "$*" >> "$HOME/calls"; [ ! -e "$HOME/refuse-` + program + `" ]`
		w.Must(os.WriteFile(filepath.Join(fakes, program), []byte(script), 0o755))
	}
	node.Env, node.Prepare = append(node.Env, "PATH="+fakes), func(*exec.Cmd) {}
	if os.Geteuid() == 0 {
		const nobody = 65534
		for _, dir := range []string{node.Dir, node.Home, node.UserHome, node.Workspace} {
			w.Must(os.Chown(dir, nobody, nobody))
		}
		node.Prepare = func(cmd *exec.Cmd) {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
	}
	return node
}

func TestNodeAsAUserService(t *testing.T) {
	w := newWorld(t)
	node := newServiceNode(w)
	wantIn := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Fatalf("%q is missing from:\n%s", part, text)
			}
		}
	}
	run := func(status int, args ...string) string {
		t.Helper()
		cmd := unprivileged(node, args...)
		text, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("%q: %v: %s", args, err, text)
		}
		return string(text)
	}
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(node.UserHome, name))
		return string(data)
	}
	const unit, final = ".config/systemd/user/reins-node.service", 78

	code := w.CLI("pair", "--name", "box")
	printed := run(0, "install", "--print", "--join", code)
	wantIn(run(1, "install"), "has not joined")
	wantIn(run(final, "--service"), "has not joined")
	if read(unit)+read("calls") != "" {
		t.Fatalf("something was installed: %s", read("calls"))
	}

	wantIn(run(0, "install", "--join", code, "--mode", "deny"), "Lingering is on")
	if read(unit) != printed || strings.Contains(printed+read("calls"), code) {
		t.Errorf("printed:\n%s\ninstalled:\n%s", printed, read(unit))
	}
	wantIn(printed, `reins-node" --service`, `"REINS_HOME=`+node.Home+`"`, `/fakes 100%%"`, `"SHELL=/bin/bash"`, "RestartPreventExitStatus="+strconv.Itoa(final), "WantedBy=default.target")
	wantIn(read("calls"), "--user daemon-reload\nsystemctl --user enable reins-node.service\nsystemctl --user restart reins-node.service\nloginctl --no-ask-password enable-linger")
	w.Must(os.WriteFile(filepath.Join(node.UserHome, "refuse-loginctl"), nil, 0o644))
	wantIn(run(0, "install"), "sudo loginctl enable-linger")

	// What the unit starts has the membership and the mode, and gives up once revoked.
	w.Must(node.Start("--service"))
	w.Must(w.AwaitNode(node, "box"))
	w.Exec("/bin/sh -c true", args{"host": "node"}).Refused(403, "--mode")
	w.CLI("nodes", "revoke", "box")
	<-node.Exited
	wantIn(run(final, "--service"), "revoked")

	wantIn(run(0, "uninstall"), "removed")
	wantIn(read("calls"), "--user disable --now reins-node.service")
	if _, err := os.Stat(filepath.Join(node.UserHome, unit)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the unit is still there: %v", err)
	}
	wantIn(run(0, "uninstall"), "not installed")
}
