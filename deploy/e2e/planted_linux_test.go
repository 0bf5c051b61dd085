package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestTheHostDoesNotRunWhatASandboxLeft(t *testing.T) {
	harness.Need(t, "git")
	w := jailWorld(t)
	w.Config(`{tools: {exec: {mode: "allowlist"}}, agents: {defaults: {sandbox: {execMode: "full"}}}}`)
	w.Rules(`{"version": 1, "agents": {"main": {"presets": ["read-only"]}}}`)
	project := filepath.Join(w.UserHome, "project")
	w.Must(exec.Command("git", "init", "-q", project).Run())
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = project }
	w.CLI("exec", "--", "git status")

	// These settings would have git make a marker, and no mount can keep them out.
	w.CLI("exec", "--sandbox", "--", "git init -q --bare other && git -C other config core.fsmonitor 'touch "+w.Path("marker")+"' && echo ../other >.git/commondir")
	refusedCLI(w, "reins sandbox trust", "exec", "--", "git status")
	w.CLI("exec", "--", "ls")
	w.CLI("down")
	refusedCLI(w, "reins sandbox trust", "exec", "--", "git status")
	w.Absent("marker")

	w.CLI("exec", "--sandbox", "--", "rm .git/commondir")
	refusedCLI(w, "trusted already", "sandbox", "trust", "/no/such")
	refusedCLI(w, "trust that folder", "sandbox", "trust", "other")
	refusedCLI(logIn(w, "--agent", "main", "--name", "robot"), "may not call", "sandbox", "trust", project)
	if w.CLI("sandbox", "trust", "."); len(sandboxes(w)) != 0 {
		t.Error("a sandbox can still write there")
	}
	w.CLI("exec", "--", "git status")
	if log := w.CLI("audit", "--kind", "sandbox.trusted"); !strings.Contains(log, project) {
		t.Errorf("the audit log has %s", log)
	}
	w.CLI("exec", "--sandbox", "--", "true")
	refusedCLI(w, "reins sandbox trust", "exec", "--", "git status")
}

func TestASandboxGetsNoFolderWithLinkedStartupFiles(t *testing.T) {
	w := jailWorld(t)
	dotfiles := filepath.Join(w.UserHome, "dotfiles")
	w.Must(os.Mkdir(dotfiles, 0o755))
	w.Must(os.WriteFile(filepath.Join(dotfiles, "zshrc"), nil, 0o644))
	w.Must(os.Symlink("dotfiles/zshrc", filepath.Join(w.UserHome, ".zshrc")))
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = dotfiles }
	refusedCLI(w, ".zshrc", "exec", "--sandbox", "--", "true")
}
