//go:build unix

package e2e

import (
	"strings"
	"testing"
	"time"
)

const brokenRules = `{"version": 1} x`

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestABrokenEditKeepsRulesThatNoCommandSaw(t *testing.T) {
	w := newWorld(t)
	w.Rules(`{"version": 1}`)
	w.Exec("true").Exited(0, "")
	w.CLI("policy", "deny", "touch")
	w.Rules(brokenRules)
	w.Exec("touch marker").Refused(403, "denylist: touch")

	node := w.Share(w.Pair("box"))
	const byHand = `{agents: {main: {denylist: ["mkdir"]}}}`
	w.Rules(byHand)
	w.NodeRules(node, byHand)
	time.Sleep(2 * time.Second) // to ask whether the hosts have read it would make them read it
	w.Rules(brokenRules)
	w.NodeRules(node, brokenRules)
	w.Exec("mkdir marker").Refused(403, "denylist: mkdir")
	w.Exec("mkdir marker", args{"host": "node", "node": "box"}).Refused(403, "denylist: mkdir")
	w.Absent("marker")
}

func TestWatchDiscardsAnAnswerToAnotherRequest(t *testing.T) {
	w := askingWorld(t)
	first, second := ask(w, "touch first"), ask(w, "touch marker")
	watcher := sitDown(w, "approvals", "watch")
	watcher.see(first.ApprovalID + ": [y]")
	watcher.press("y")
	watcher.see("skip: y")
	w.CLI("approve", first.ApprovalID, "deny")
	watcher.see(second.ApprovalID + ": [y]")
	time.Sleep(600 * time.Millisecond) // an answer that comes sooner does not count
	watcher.press("\r")
	watcher.see("answer with one of the words")
	wantPending(w, 1)
	watcher.press("n no\r")
	w.Finish(second.SessionID).Denied("no")
	w.Absent("marker")
}
