//go:build unix

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const brokenRules = `{"version": 1} x`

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

func TestRevokeTakesFromOneList(t *testing.T) {
	w := askingWorld(t)
	w.Pair("box", "--allow-remote-policy")
	for _, where := range [][]string{nil, {"--node", "box"}} {
		policy := func(words ...string) []string { return slices.Concat([]string{"policy"}, words, where) }
		w.CLI(policy("allow", "git")...)
		w.CLI(policy("deny", "git", "--agent", "main", "--args", `\bpush\b`)...)
		wantText(w, w.Try(nil, policy("revoke", "git")...).Stderr, "nothing was removed", "the allowlist of main: git", "the denylist of main: git", "(id ")
		wantText(w, w.CLI(policy("revoke", "git", "--list", "allow")...), "Removed from the allowlist of main: git with any arguments")
		wantText(w, w.CLI(policy("revoke", "git")...), `Removed from the denylist of main: git with arguments that match /\bpush\b/`)
	}
}

func TestAddingRulesThatWouldDoNothing(t *testing.T) {
	w := newWorld(t)
	refusedCLI(w, `write "git"`, "policy", "deny", "git push")
	refusedCLI(w, `write "/bin/sh"`, "policy", "ask", "/bin/sh -c")
	refusedCLI(w, "relative path", "policy", "allow", "bin/x")
	refusedCLI(w, "--args is empty", "policy", "allow", "git", "--args", "")
	w.Write("my e.sh", "#!/bin/sh\ntouch marker\n")
	w.Must(os.Chmod(w.Path("my e.sh"), 0o755))
	w.CLI("policy", "deny", "./my e.sh")
	w.Exec("'./my e.sh'").Refused(403, "denylist")
	wantText(w, w.CLI("policy", "revoke", "./my e.sh"), "Removed from the denylist")
	w.Absent("marker")

	exit := w.Try(nil, "policy", "allow", "--preset", "coding")
	wantText(w, exit.Stdout, "the preset coding", "the project's own code")
	wantText(w, exit.Stderr, "no effect in mode full")
	w.Config(askMode)
	if exit := w.Try(nil, "policy", "allow", "uname"); exit.Code != 0 || exit.Stderr != "" {
		t.Errorf("in mode ask: %+v", exit)
	}
}

func TestTheHelpsDenyExampleSeesPastOptions(t *testing.T) {
	w := newWorld(t)
	_, example, _ := strings.Cut(w.CLI("policy", "deny", "--help"), "git --args '")
	example, _, _ = strings.Cut(example, "'")
	w.CLI("policy", "deny", "git", "--args", example)
	wantText(w, w.Try(nil, "policy", "check", "--", "git -C . push").Stdout, "is denied")
}

func TestShowForAllAgents(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "ask"}}, agents: {entries: {main: {tools: {exec: {mode: "deny"}}}}}}`)
	w.Rules(`{agents: {"*": {denylist: ["touch"]}, main: {denylist: ["mkdir"]}}}`)
	shown := w.CLI("policy", "show", "--agent", "*")
	if !strings.HasPrefix(shown, "Agent *: security allowlist, ask on-miss") || strings.Count(shown, "touch") != 1 || strings.Contains(shown, "mkdir") {
		t.Errorf("got:\n%s", shown)
	}
}

func TestABrokenFileFailsChecksAndWarns(t *testing.T) {
	w := newWorld(t)
	w.Write("expected.json5", `{allow: ["true"]}`)
	for name, write := range map[string]func(string){"exec-approvals.json": w.Rules, "reins.json": w.Config} {
		write(`{}`)
		w.CLI("policy", "test", "expected.json5")
		write(`{} x`)
		refusedCLI(w, name+": line 1", "policy", "check", "--", "true")
		refusedCLI(w, name+": line 1", "policy", "check", "--json", "--", "true")
		if exit := w.Try(nil, "policy", "test", "expected.json5"); exit.Code != 1 || !strings.Contains(exit.Stdout, name+": line 1") {
			t.Errorf("test: %+v", exit)
		}
		w.Exec("true").Exited(0, "").Warned(name)
		write(`{}`)
	}
	reply := w.Exec("true")
	reply.Check(len(reply.Warnings) == 0, "no warning")

	node := w.Pair("box")
	w.Must(node.Configure(`{}`))
	w.CLI("policy", "check", "--host", "node", "--node", "box", "--", "true")
	w.Must(node.Configure(`{} x`))
	refusedCLI(w, "on node box", "policy", "check", "--host", "node", "--node", "box", "--", "true")
}

func TestOnlyTheProjectsExecutablesArePreviewed(t *testing.T) {
	w := askingWorld(t)
	for name, text := range map[string]string{"project/own": "the-projects-text", "shims/tool": "the-shims-text"} {
		w.Write(name, "#!/bin/sh\n# "+text+"\n")
		w.Must(os.Chmod(w.Path(name), 0o755))
	}
	shown := w.CLI("approvals", "show", ask(w, "./own; "+w.Path("shims/tool"), args{"workdir": "project"}).ApprovalID)
	if !strings.Contains(shown, "the-projects-text") || strings.Contains(shown, "the-shims-text") {
		t.Errorf("got:\n%s", shown)
	}
}

func TestAllowAlwaysClaimsOnlyWhatIsKnown(t *testing.T) {
	w := askingWorld(t)
	w.Write("tool", "#!/bin/sh\n")
	w.Must(os.Chmod(w.Path("tool"), 0o755))
	reply := ask(w, "./tool")
	const caution = "can run any other program"
	wantText(w, w.CLI("approvals", "show", reply.ApprovalID), caution)
	w.Write("tool", "#!/bin/sh\ntouch marker\n")
	wantText(w, w.CLI("approve", reply.ApprovalID, "allow-always", "--scope", "program"), caution, "was answered with allow-always", "only if the command starts")
	w.Finish(reply.SessionID).Denied("changed")
	w.Absent("marker")
}
