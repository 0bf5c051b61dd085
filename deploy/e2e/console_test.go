//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/reins/reins/deploy/harness"
)

// TestConsole has one browser for all its parts, which take turns.
func TestConsole(t *testing.T) {
	t.Parallel()
	chromium := startChromium(t)
	for name, part := range map[string]func(context.Context, *harness.World){
		"FromRequestToOutput": consoleFromRequestToOutput,
		"Grants":              consoleGrants,
		"RevokesOnANode":      consoleRevokesOnTheChosenNode,
		"TapsStayPut":         consoleTapsStayPut,
		"HostileText":         consoleHostileText,
		"Runs":                consoleRuns,
		"Terminals":           consoleTerminals,
		"Machines":            consoleMachines,
		"TwoApprovers":        consoleTwoApprovers,
		"Sandboxes":           consoleSandboxes,
		"Levels":              consoleLevels,
	} {
		t.Run(name, func(t *testing.T) { part(chromium, harness.New(t)) })
	}
}

func openConsole(chromium context.Context, w *harness.World, flags ...string) *tab {
	w.T.Helper()
	p := openTab(chromium, w, w.CLI(append([]string{"console", "--print-url"}, flags...)...))
	p.see("h1", "Inbox")
	return p
}

func card(reply harness.Reply) string { return fmt.Sprintf("[data-id=%q]", reply.ApprovalID) }

func (p *tab) visit(page string) {
	p.w.T.Helper()
	p.tap("nav", page)
	p.see("h1", page)
}

func (p *tab) visitRun(id string) { p.text(`location.hash = '#/runs/' + $0`, id) }

func consoleFromRequestToOutput(chromium context.Context, w *harness.World) {
	w.Config(askMode)
	w.Rules(`{agents: {main: {allowlist: ["uname"]}}}`)
	w.Write("release.sh", "set -e\necho \"releasing to $STAGE\"\ncat\n")
	p := openConsole(chromium, w)
	p.see("main", "Nothing is waiting")
	p.inspect("inbox-empty")

	first := ask(w, "uname && sh release.sh", args{"env": args{"STAGE": "staging"}, "input": "notes for 1.4\n"})
	second := ask(w, "touch marker")
	p.until(`document.title === '(2) Inbox · Reins'`)
	p.see(card(first), "main", "gateway", "uname && sh release.sh", w.Workspace, "STAGE=staging", "notes for 1.4", `echo "releasing to $STAGE"`)
	if marked := p.text(`all($0 + ' mark').map(e => e.textContent)`, card(first)); marked != "sh release.sh" {
		w.T.Errorf("marked: %q", marked)
	}
	p.inspect("inbox")
	p.tap(card(first), "Details")
	p.see(card(first)+" details", "/uname", first.ApprovalID)

	p.tap(card(second), "Deny with reason")
	p.enter("reason", "use the staging folder")
	p.inspect("deny")
	p.tap("footer", "Deny")
	w.Finish(second.SessionID).Denied("use the staging folder")
	w.Absent("marker")

	p.tap(card(first), "Allow once")
	p.until(`document.title === 'Inbox · Reins'`)
	p.inspect("inbox-answered")
	p.tap(card(first), "View output")
	p.see(".output", "releasing to staging\nnotes for 1.4")
	p.see("main", "Exit 0", "Allowed once (by local)")
	p.see("[aria-label=Audit]", "approval.requested", "approval.decided", "run.ended")
	p.inspect("run")
	p.tap("main", "Download")
	if text := p.downloaded(first.RunID + ".txt"); !strings.HasSuffix(text, "\nreleasing to staging\nnotes for 1.4\n") {
		w.T.Errorf("downloaded %q", text)
	}

	p.visit("Audit")
	p.see("table", "touch marker", "access.granted", "token.created")
	p.tap("main", "Verify the chain")
	p.see("main", "The chain is intact")
	p.inspect("audit")
	p.enter("run", second.RunID)
	p.until(`all('table').some(e => e.innerText.includes('touch marker') && !e.innerText.includes('release.sh'))`)

	p.tap("header", "Sign out")
	p.see("h1", "Sign in")
}

func consoleGrants(chromium context.Context, w *harness.World) {
	w.Config(askMode)
	w.Rules(`{agents: {"*": {presets: ["read-only"], denylist: [{pattern: "shutdown", reason: "ask the on-call engineer"}]}}}`)
	p := openConsole(chromium, w)
	always, awhile := ask(w, "touch one"), ask(w, "mkdir -p two")
	p.tap(card(always), "Always")
	p.see("dialog", "with exactly the arguments one", "with any arguments")
	p.inspect("always")
	p.tap("", "The program")
	p.tap("footer", "Always allow")
	w.Finish(always.SessionID).Exited(0, "")
	p.tap(card(awhile), "For a while")
	p.tap("footer", "Allow for a while")
	w.Finish(awhile.SessionID).Exited(0, "")
	w.Exec("touch three").Exited(0, "")
	w.Await("the use to be noted", func() bool { return strings.Contains(w.CLI("policy", "show", "--json"), "lastUsedAt") })

	p.visit("Rules")
	p.see("table", "touch with any arguments, in any directory, until revoked", "-p two, only in "+w.Workspace+", until 2")
	p.until(`all('table time').length > 0`)
	p.see("table", "read-only", "ask the on-call engineer")
	p.enter("command", "touch four && rmdir two\r")
	p.see("main", "It would need approval")
	p.see("mark", "rmdir two")
	p.inspect("rules")
	w.Absent("four")

	p.tap("tr:has(time)", "Revoke")
	p.see("dialog", "on the gateway", "touch with any arguments")
	p.tap("footer", "Revoke")
	p.until(`all('tbody tr', document).length === 3`)
	ask(w, "touch five")
	p.enter("agent", "other")
	p.see("main", "In force for other")
	p.until(`all('mark').length === 0`)
}

func consoleRevokesOnTheChosenNode(chromium context.Context, w *harness.World) {
	for _, name := range []string{"one", "two"} {
		w.NodeRules(w.Pair(name, "--allow-remote-policy"), `{agents: {main: {allowlist: ["uname"]}}}`)
	}
	p := openConsole(chromium, w)
	p.visit("Rules")
	p.until(`all('select', document)[0]?.length === 3`)
	for _, name := range []string{"one", "two"} {
		p.text(`(all('select')[0].value = $0, all('select')[0].dispatchEvent(new Event('input', {bubbles: true})))`, name)
		p.see("main", "Rules and grants on node "+name, "uname")
	}
	p.tap("tbody", "Revoke")
	p.see("dialog", "on node two")
	p.tap("footer", "Revoke")
	p.see("main", "No rules on this host")
	if kept := w.CLI("policy", "show", "--node", "one"); !strings.Contains(kept, "uname with any") {
		w.T.Errorf("the other node has %s", kept)
	}
}

func consoleTapsStayPut(chromium context.Context, w *harness.World) {
	w.Config(askMode)
	p := openConsole(chromium, w)
	p.see("main", "Nothing is waiting")
	// A finger that was already on its way as a request came.
	p.text(`new MutationObserver(changes => changes.flatMap(c => [...c.addedNodes]).forEach(e => e.matches?.('.request') && e.querySelector('.primary').click())).observe(document.body, {childList: true, subtree: true})`)
	first, second, third := ask(w, "touch first"), ask(w, "touch second"), ask(w, "touch third")
	p.see("main", "touch third")
	const places = `all('.request').map(e => Math.round(e.getBoundingClientRect().top + scrollY))`
	before := p.text(places)
	w.CLI("approve", first.ApprovalID, "deny", "--reason", strings.Repeat("a long reason ", 50))
	p.see(card(first), "Denied")
	if after := p.text(places); after != before {
		w.T.Errorf("an answer moved the requests from %s to %s", before, after)
	}
	p.until(`!named('Allow once', $0).ariaDisabled`, card(second))
	p.text(`named('Clear answered').click(), named('Allow once', $0).click()`, card(second))

	// A key answers only the request that has the focus, which an answer does not move.
	p.text(`document.activeElement.blur()`)
	p.do(chromedp.KeyEvent("ajj"))
	p.until(`document.activeElement.matches($0)`, card(third))
	p.w.Await("the key to count", func() bool {
		p.do(chromedp.KeyEvent("a"))
		return len(pending(w)) < 2
	})
	w.Finish(third.SessionID).Exited(0, "")
	p.see(card(third), "Allowed once")
	p.do(chromedp.KeyEvent("ad"))

	// What happens while the approver is away shows once it is back.
	w.Signal(w.State().Approver.Pid, syscall.SIGKILL)
	p.see(".toasts", "Reconnecting")
	w.Up()
	w.CLI("approve", second.ApprovalID, "deny", "--reason", "elsewhere")
	large := ask(w, "touch large # "+strings.Repeat("padding ", 10_000)+"the end")
	p.see(card(second), "Denied: elsewhere")
	p.see(card(large), "only its start is shown")
	if p.offers("Allow once") {
		w.T.Error("a request can be allowed before all of it shows")
	}
	p.tap(card(large), "Show all of it")
	p.see(card(large), "padding the end")
	p.tap(card(large), "Allow once")
	w.Finish(large.SessionID).Exited(0, "")
	w.Absent("first")
	w.Absent("second")
}

func consoleHostileText(chromium context.Context, w *harness.World) {
	const markup = `<img src=x onerror=alert(1)><b>bold</b>`
	const hostile, shown = markup + "\u202egnp\u200b", markup + `\u202egnp\u200b`
	long := strings.Repeat("W", 150)
	w.Config(askMode)
	w.Rules(fmt.Sprintf(`{agents: {main: {denylist: [{pattern: %q, reason: %q}]}}}`, long, hostile))
	w.Write(hostile[:20]+long+"/job.sh", "cat # "+hostile+"\a\n")
	p := openConsole(chromium, w)
	reply := w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": markup + long[:60], "args": args{
		"command": "sh job.sh '" + hostile + "\r" + long + "'", "workdir": hostile[:20] + long, "title": hostile, "yieldMs": 0,
		"env": args{"NOTE": hostile + "\x1b[2J"}, "input": hostile + long,
	}}).Pending()
	p.see(card(reply)+" .command", shown+`\r`)
	p.see(card(reply), "invisible characters", "NOTE="+shown+`\x1b[2J`, "cat # "+shown+`\x07`)
	p.tap(card(reply), "Details")
	p.inspect("hostile-inbox")
	w.CLI("approve", reply.ApprovalID, "allow-once", "--reason", hostile)
	p.see(card(reply)+" footer", markup)
	p.tap(card(reply), "View output")
	p.see(".output", shown)
	p.see("h1", markup)
	p.see("[aria-label=Audit]", "run.ended")
	p.inspect("hostile-run")
	for _, page := range []string{"Runs", "Rules", "Audit"} {
		p.visit(page)
		p.see("table", shown)
		p.inspect("hostile-" + page)
	}
	p.text(`location.hash = '#/runs?agent=' + encodeURIComponent($0)`, markup)
	p.until(`all('.empty').length > 0`)
	p.inspect("hostile-search")
	p.visitRun("nothing")
	p.see("main", "There is no such run")
}

func consoleRuns(chromium context.Context, w *harness.World) {
	p := openConsole(chromium, w)
	p.visit("Runs")
	p.see("main", "Nothing has run yet")
	for i := range 50 {
		w.Exec(fmt.Sprintf("echo number-%d-", i)).OK()
	}
	w.Exec("ls nothing-here").OK()
	talker := w.Start("echo one; read -r line; echo $line; sleep 600")
	p.see("table", "read -r line", "Exit 0")
	p.inspect("runs")
	p.tap("main", "Show older")
	p.see("table", "number-0-")
	p.enter("text", "READ line")
	p.until(`all('tbody tr').length === 1`)
	p.tap("table", "read -r line")
	p.see(".output", "one")
	w.Process("write", talker, args{"data": "two\n"}).OK()
	p.see(".output", "one\ntwo")
	p.inspect("run-live")
	p.tap("main", "Kill")
	p.tap("footer", "Kill")
	w.Finish(talker).Ended("completed", "manual-cancel")
	p.see("main .badge", "Stopped")

	flood := w.Exec("read -r _; seq 2000000; echo finished", args{"background": true})
	p.visitRun(flood.RunID)
	p.see("main", flood.RunID, "Following")
	w.Process("write", flood.Running(), args{"data": "\n"}).OK()
	p.until(`document.querySelector('.output').textContent.endsWith('\n2000000\nfinished\n')`)
	p.until(`all('.gap').length > 0 && all('.output')[0].textContent.length < 1e6`)
	w.Finish(flood.SessionID).Ended("completed", "exit")

	// A toast may be gone before a busy machine looks.
	p.text(`window.told = '', new MutationObserver(changes => changes.forEach(c => c.addedNodes.forEach(e => told += e.textContent))).observe(document.querySelector('.toasts'), {childList: true})`)
	yielded, background := w.Exec("sleep 600", args{"yieldMs": 0}), w.Start("sleep 600")
	p.visitRun(yielded.RunID)
	p.see("main", yielded.RunID)
	p.tap("main", "Stop conversation")
	p.tap("footer", "Stop")
	p.until(`told.includes('Stopped 1 command. Left 1')`)
	w.Finish(yielded.Running()).Ended("completed", "manual-cancel")
	p.see("[aria-label=Details]", "Stop agent")
	p.tap("main", "Stop agent")
	p.tap("footer", "Stop")
	w.Finish(background).Ended("completed", "manual-cancel")
}

func consoleTerminals(chromium context.Context, w *harness.World) {
	p := openConsole(chromium, w)
	session := w.Exec(`printf '\033[1;31mfirst\033[m 中文 <b>\nname? '; read -r name; sleep 0.2; printf '\033[2J\033[Hhello %s\n' "$name"`, args{"pty": true, "background": true, "cols": 80, "rows": 12})
	p.visitRun(session.RunID)
	p.see(".screen", "<b>", "name?")
	p.inspect("terminal")
	w.Process("submit", session.Running(), args{"text": "ada"}).OK()
	p.see(".screen", "hello ada")
	p.see("main", "Exit 0")

	p.tap("main", "Replay")
	p.see(".screen", "hello ada")
	p.until(`named('Play')`)
	// Seeking finds what the program has since erased, in its colour.
	p.until(`all('[type=range]').some(range => Array.from({length: 1000}).some((_, i) => {
		range.value = range.max * (1 - i / 1000);
		range.dispatchEvent(new Event('input'));
		return all('.screen .bold').some(e => e.textContent === 'first' && e.style.color);
	}))`)
	p.inspect("replay")
	p.tap("main", "Play")
	p.see(".screen", "hello ada")

	p.tap("main", "Asciicast")
	if cast := p.downloaded(session.RunID + ".cast"); !strings.Contains(cast, `"version"`) || !strings.Contains(cast, "hello ada") {
		w.T.Errorf("downloaded %q", cast)
	}
}

func consoleMachines(chromium context.Context, w *harness.World) {
	p := openConsole(chromium, w)
	p.visit("Machines")
	p.see("main", "No nodes yet", "No sandbox is running")
	p.inspect("machines-empty")
	p.tap("main", "Pair a node")
	p.enter("name", "build-1")
	p.enter("labels", "oops")
	p.tap("footer", "Make a join code")
	p.see("dialog [role=alert]", "KEY=VALUE")
	p.enter("labels", "role=web, zone=eu")
	p.tap("footer", "Make a join code")
	p.see("dialog", "reins-node --join")
	p.inspect("pair")
	node := w.NewNode()
	w.Must(node.Start(strings.Fields(p.text(`all('.join')[0].textContent`))[1:]...))
	p.tap("footer", "Done")
	p.see("[aria-label=Nodes]", "build-1", "zone=eu", "Connected")
	w.Exec("echo hi", args{"node": "role=web"}).Exited(0, "hi\n")
	w.CLI("pair", "--reusable", "--label", "role=db")
	p.see("main", "Open join codes")
	p.inspect("machines")
	p.tap("main", "Cancel")
	p.until(`!named('Cancel')`)
	p.tap("main", "Drain")
	p.see("main", "Draining")
	p.tap("main", "Revoke")
	p.tap("footer", "Revoke")
	p.see("main", "No nodes yet")
	if left := w.CLI("nodes", "list", "--json"); left != "[]" {
		w.T.Errorf("nodes: %s", left)
	}
}

func consoleSandboxes(chromium context.Context, w *harness.World) {
	if said, err := exec.Command(harness.Need(w.T, "bwrap"), "--unshare-all", "--ro-bind", "/", "/", "true").CombinedOutput(); err != nil {
		w.T.Skipf("needs user namespaces: %s", said)
	}
	w.Config(`{agents: {defaults: {sandbox: {mode: "all"}}}}`)
	w.Exec("echo hi").Exited(0, "hi\n")
	p := openConsole(chromium, w)
	p.visit("Machines")
	p.see("[aria-label=Sandboxes]", "agent main", "bwrap", "private")
	p.inspect("sandboxes")
	p.tap("main", "Recreate")
	p.tap("footer", "Recreate")
	p.see("main", "No sandbox is running")
}

func consoleTwoApprovers(chromium context.Context, w *harness.World) {
	w.Rules(`{agents: {main: {asklist: [{pattern: "touch", approvers: 2}]}}}`)
	request, p := ask(w, "touch marker"), openConsole(chromium, w)
	p.see(card(request), "0 of 2")
	p.tap(card(request), "Allow once")
	p.see(card(request), "1 of 2, by local", "it needs someone else")
	if p.inspect("two-approvers"); p.offers("Allow once") {
		w.T.Error("one person can allow twice")
	}
	p.tap(card(request), "Deny")
	w.Finish(request.SessionID).Denied("denied")
	w.Absent("marker")

	// A chat message's link still says what became of it.
	p.text(`location.hash = '#/inbox/' + $0`, request.ApprovalID)
	p.text(`window.old = true, setTimeout(() => location.reload())`)
	p.until(`!window.old`)
	p.see(card(request), "touch marker", "Denied (by local)")
}

func consoleLevels(chromium context.Context, w *harness.World) {
	w.Config(askMode)
	w.Rules(`{agents: {main: {allowlist: ["sleep"]}}}`)
	running := w.Exec("sleep 600", args{"background": true})
	request := ask(w, "touch marker", args{"env": args{"NOTE": "a-value"}})
	for level, acts := range map[string]bool{"viewer": false, "approver": true} {
		p := openConsole(chromium, w, "--level", level)
		p.see(card(request), "touch marker", "NOTE")
		p.inspect(level)
		if p.offers("Allow once") != acts || p.offers("Deny") != acts || strings.Contains(p.text("document.body.innerText"), "a-value") != acts {
			w.T.Errorf("the inbox of the level %s: %s", level, p.text("document.body.innerText"))
		}
		p.visitRun(running.RunID)
		if p.see("main", "sleep 600"); p.offers("Kill") != acts || p.offers("Stop") != acts {
			w.T.Errorf("the level %s has the wrong stops", level)
		}
		for page, shows := range map[string]string{"Machines": "No nodes yet", "Rules": "sleep with any arguments"} {
			p.visit(page)
			if p.see("main", shows); p.offers("Pair") || p.offers("Revoke") {
				w.T.Errorf("the level %s is offered changes on the page %s", level, page)
			}
		}
	}
}
