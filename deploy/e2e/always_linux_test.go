package e2e

import (
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestAlwaysInASandboxCountsOnlyThere(t *testing.T) {
	w := jailWorld(t)
	w.Config(sandboxConfig(`scope: "session"`, `tools: {exec: {mode: "ask"}}`))
	asked := ask(w, "basename /a/b")
	if shown := w.CLI("approvals", "show", asked.ApprovalID); !strings.Contains(shown, "in each of this agent's sandboxes") {
		t.Errorf("the request is %s", shown)
	}
	w.CLI("approve", asked.ApprovalID, "allow-always")
	w.Finish(asked.SessionID).Exited(0, "b\n")
	inSession(w, "other", "basename /a/b").Exited(0, "b\n")
	ask(w, "basename /a/c")

	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	w.Exec("basename /a/b").Refused(403)

	w.Config(sandboxConfig(`scope: "session"`, `tools: {exec: {mode: "allowlist"}}`))
	w.Exec("basename /a/b").Exited(0, "b\n")
	if shown := w.CLI("policy", "show", "--node", "@sandboxes"); !strings.Contains(shown, asked.ApprovalID) {
		t.Errorf("the rules are %s", shown)
	}
	w.CLI("policy", "revoke", "--node", "@sandboxes", asked.ApprovalID)
	w.Exec("basename /a/b").Refused(403)
}

func TestAlwaysStoresNoSecret(t *testing.T) {
	w := askingWorld(t)
	for _, asked := range []harness.Reply{ask(w, "basename -- --password=abc"), ask(w, "basename -- mysql -pabc")} {
		refusedCLI(w, "looks like a secret", "approve", asked.ApprovalID, "allow-always")
	}
}
