//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestShellSnapshot(t *testing.T) {
	const definitions = "alias greet='echo hello'\nshout() { echo LOUD; }\nexport SERVICE_API_KEY=dummy PATH=$HOME/tools:$PATH\n"
	for shell, file := range map[string]string{"bash": ".bashrc", "zsh": ".zshrc"} {
		t.Run(shell, func(t *testing.T) {
			path := harness.Need(t, shell)
			w := newWorld(t)
			w.Env = append(w.Env, "SHELL="+path)
			startUp := func(text string) {
				w.Must(os.WriteFile(filepath.Join(w.UserHome, file), []byte("case $- in *i*) ;; *) return;; esac\necho noise\n"+text), 0o644))
			}
			startUp(definitions)
			w.Config(`{tools: {exec: {pathPrepend: ["~/first"]}}}`)
			w.Exec(`greet; shout; echo "[$SERVICE_API_KEY]"; echo "${PATH%%:*}"; case $PATH in *$HOME/tools*) echo tools; esac`).
				Exited(0, "hello\nLOUD\n[]\n"+w.UserHome+"/first\ntools\n")
			if got := w.CLI("exec", "--", "greet"); got != "hello" {
				t.Errorf("reins exec: %q", got)
			}
			startUp("shout() { echo LOUDER; }\n")
			w.Exec("shout").Exited(0, "LOUDER\n")

			w.CLI("down")
			w.Env = append(w.Env, "OPENCLAW_EXEC_SHELL_SNAPSHOT=0")
			w.Up()
			w.Exec("shout").Ended("failed", "exit")
		})
	}
}

func TestPatchSettings(t *testing.T) {
	w := newWorld(t)
	w.Up()
	for config, word := range map[string]string{
		`{tools: {exec: {applyPatch: {enabled: false}}}}`: "enabled",
		`{tools: {deny: ["exec"]}}`:                       "tools.deny",
		`{tools: {exec: {mode: "deny"}}}`:                 "deny",
	} {
		w.Config(config)
		w.Patch(nil, "*** Add File: marker", "+x").Refused(403, word)
	}
	w.Absent("marker")
	w.Config(`{}`)
	w.Write("once.txt", "a\n")
	for range 2 {
		w.Patch(args{"idempotencyKey": "k"}, "*** Update File: once.txt", " a", "+b").OK()
		w.CLI("down")
		w.Up()
	}
	if got := w.Read("once.txt"); got != "a\nb\n" {
		t.Errorf("across restarts the patch made %q", got)
	}
	w.Config(`{tools: {exec: {applyPatch: {workspaceOnly: false}}}}`)
	if w.Patch(nil, "*** Add File: ../outside", "+x").OK(); w.Read("../outside") != "x\n" {
		t.Error("the file outside was not written")
	}
}
