//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const askMode = `{tools: {exec: {mode: "ask"}}}`

func askingWorld(t *testing.T) *harness.World {
	w := newWorld(t)
	w.Config(askMode)
	return w
}

func ask(w *harness.World, command string, more ...args) harness.Reply {
	w.T.Helper()
	return w.Exec(command, append([]args{{"yieldMs": 0}}, more...)...).Pending()
}

func pending(w *harness.World) (requests []approvalview.Request) {
	w.T.Helper()
	w.Must(json.Unmarshal([]byte(w.CLI("approvals", "list", "--json")), &requests))
	return requests
}

func wantPending(w *harness.World, count int) {
	w.T.Helper()
	if got := pending(w); len(got) != count {
		w.T.Errorf("pending: %+v", got)
	}
}

func refusedCLI(w *harness.World, word string, args ...string) {
	w.T.Helper()
	if exit := w.Try(nil, args...); exit.Code == 0 || !strings.Contains(exit.Stderr, word) {
		w.T.Errorf("%q: want a failure with %q, got %+v", args, word, exit)
	}
}

func TestApprovalShowsAndBindsEverything(t *testing.T) {
	w := askingWorld(t)
	w.Write("job.sh", "cat; echo $A; read -r _ || echo eof\n")
	reply := ask(w, "sh job.sh # \u202e", args{"env": args{"A": "env-value-1234"}, "input": "input-value-1234\n", "timeoutSeconds": 1.5})
	shown := w.CLI("approvals", "show", reply.ApprovalID[:5])
	for _, want := range []string{`sh job.sh # \u202e`, "A=env-value-1234", "input-value-1234", w.Workspace, "main", "gateway", "/sh", "| cat; echo $A"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is missing from:\n%s", want, shown)
		}
	}
	w.Process("write", reply.SessionID, args{"data": "x"}).Refused(409, "waits for approval")
	// Its timeout has not begun.
	w.Process("poll", reply.SessionID, args{"timeout": 2000}).Pending()
	w.CLI("approve", strings.ToUpper(reply.ApprovalID[:5]), "allow-once", "--reason", "mind the logs")
	w.Finish(reply.SessionID).Exited(0, "input-value-1234\nenv-value-1234\neof\n").Warned("mind the logs")
	refusedCLI(w, "was allowed once", "approve", reply.ApprovalID, "deny")
	refusedCLI(w, "no request", "approve", "nope", "deny")

	w.Await("the approver to forget the values", func() bool {
		kept := false
		w.Must(filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			kept = kept || strings.Contains(path, "approver") && bytes.Contains(data, []byte("value-1234"))
			return nil
		}))
		return !kept
	})
}

func TestChangesWhileWaitingDeny(t *testing.T) {
	w := askingWorld(t)
	for word, change := range map[string]func(){
		"job.sh":    func() { w.Write("d/job.sh", "touch ../marker\n") },
		"changed":   func() { w.Must(os.Rename(w.Path("d"), w.Path("moved"))); w.Must(os.Symlink("moved", w.Path("d"))) },
		"no shells": func() { w.CLI("policy", "deny", "sh", "--reason", "no shells") },
		"deny":      func() { w.Config(`{tools: {exec: {mode: "deny"}}}`) },
	} {
		w.Config(askMode)
		w.Rules(`{}`)
		w.Must(errors.Join(os.RemoveAll(w.Path("d")), os.RemoveAll(w.Path("moved"))))
		w.Write("d/job.sh", "touch ../marker # as shown\n")
		reply := ask(w, "sh job.sh", args{"workdir": "d"})
		change()
		w.CLI("approve", reply.ApprovalID, "allow-once")
		w.Finish(reply.SessionID).Denied(word)
	}
	w.Absent("marker")
}

func TestTheFirstDecisionWins(t *testing.T) {
	w := askingWorld(t)
	reply := ask(w, "echo x >> count")
	winners := make(chan string, 6)
	var deciders sync.WaitGroup
	for _, decision := range []string{"allow-once", "deny", "allow-once", "deny", "allow-once", "deny"} {
		deciders.Go(func() {
			if _, err := w.Reins("approve", reply.ApprovalID, decision); err == nil {
				winners <- decision
			}
		})
	}
	deciders.Wait()
	if w.Finish(reply.SessionID); len(winners) != 1 || (<-winners == "deny") != (w.Read("count") == "") || len(w.Read("count")) > 2 {
		t.Errorf("%d more won, and it ran %q", len(winners), w.Read("count"))
	}
}

func TestAllowAlways(t *testing.T) {
	w := askingWorld(t)
	grant := func(command string, flags ...string) {
		reply := ask(w, command)
		if shown := w.CLI(append([]string{"approve", reply.ApprovalID, "allow-always"}, flags...)...); !strings.Contains(shown, "Rule for agent main") {
			t.Errorf("approve said %q", shown)
		}
		w.Finish(reply.SessionID).Ended("completed", "exit")
	}
	grant("touch 'a b'")
	w.Exec("touch 'a b'").Exited(0, "")
	ask(w, "touch a b")
	w.Write("sub/f", "")
	ask(w, "touch 'a b'", args{"workdir": "sub"})
	w.Send(w.Token("other"), args{"tool": "exec", "args": args{"command": "touch 'a b'", "yieldMs": 0}}).Pending()

	grant("uname -s", "--scope", "program", "--for", "5s")
	w.Exec("uname -m").Ended("completed", "exit")
	w.Await("the grant to expire", func() bool {
		time.Sleep(200 * time.Millisecond)
		return w.Exec("uname -m", args{"yieldMs": 0}).ApprovalID != ""
	})

	redirect := ask(w, "date > stamp")
	refusedCLI(w, "allow-once", "approve", redirect.ApprovalID, "allow-always")
	refusedCLI(w, "only with allow-always", "approve", redirect.ApprovalID, "allow-once", "--for", "1h")

	var shown struct {
		Rules []struct{ ID, Rule, LastUsedAt string }
	}
	w.Await("the rule's use to be noted", func() bool {
		w.Must(json.Unmarshal([]byte(w.CLI("policy", "show", "--json")), &shown))
		return shown.Rules[0].LastUsedAt != ""
	})
	w.CLI("policy", "revoke", shown.Rules[0].ID)
	ask(w, "touch 'a b'")
}

func TestRequestsSurviveRestarts(t *testing.T) {
	w := askingWorld(t)
	w.Rules(`{version: 1, defaults: {askFallback: "full"}}`)
	first, second := ask(w, "echo x >> count; echo first"), ask(w, "touch marker")
	state := w.State()
	w.Signal(state.Approver.Pid, os.Kill)
	w.Signal(state.Gateway.Pid, os.Kill)
	w.Up()
	w.Process("poll", first.SessionID).Pending()
	wantPending(w, 2)

	// These decisions are made while the gateway is away.
	gateway := w.State().Gateway.Pid
	w.Signal(gateway, syscall.SIGSTOP)
	w.CLI("approve", first.ApprovalID, "allow-once")
	w.CLI("directive", "/approve", second.ApprovalID, "deny", "not", "now")
	w.Signal(gateway, os.Kill)
	w.Up()
	w.Finish(first.SessionID).Exited(0, "first\n")
	w.Finish(second.SessionID).Denied("not now")
	if w.Absent("marker"); w.Read("count") != "x\n" {
		t.Errorf("it ran %q", w.Read("count"))
	}
}

// The next gateway finds the run still starting, and only then loses it.
func TestARequestIsWithdrawnAfterGatewayAndHostHaveCrashed(t *testing.T) {
	w := askingWorld(t)
	waiting := ask(w, "touch marker")
	w.Crash(daemon.Gateway)
	w.Crash(daemon.Host)
	w.Up()
	w.Finish(waiting.SessionID).Ended("failed", "lost")
	w.Await("the request to be withdrawn", func() bool { return len(pending(w)) == 0 })
	w.Absent("marker")
}

func TestAskFallback(t *testing.T) {
	w := askingWorld(t)
	w.Config(`{tools: {exec: {mode: "ask"}}, approver: {expirySeconds: 1}}`)
	w.Finish(ask(w, "touch marker").SessionID).Denied("expired")
	w.Rules(`{version: 1, defaults: {askFallback: "full"}}`)
	w.Finish(ask(w, "echo late").SessionID).Exited(0, "late\n").Warned("askFallback")

	w.Signal(w.State().Approver.Pid, os.Kill)
	w.Exec("echo alone").Exited(0, "alone\n").Warned("askFallback")
	w.Rules(`{version: 1, defaults: {ask: "always", askFallback: "allowlist"}, agents: {main: {allowlist: ["echo"]}}}`)
	w.Exec("echo listed").Exited(0, "listed\n")
	w.Exec("touch marker").Refused(403, "approver could not be reached", "askFallback")
	w.Absent("marker")
}

func TestEndedRunsWithdrawTheirRequests(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "ask"}}, limits: {pendingPerAgent: 3}}`)
	killed, background := ask(w, "touch marker"), ask(w, "touch marker", args{"background": true})
	foreground := w.Command("exec", "--", "touch marker")
	w.Must(foreground.Start())
	w.Await("the third request", func() bool { return len(pending(w)) == 3 })
	w.Exec("touch marker").Refused(429, "limits.pendingPerAgent")
	w.Process("kill", killed.SessionID).Ended("completed", "manual-cancel")
	wantPending(w, 2)
	w.Must(foreground.Process.Kill())
	_ = foreground.Wait()
	w.Await("the request of the caller that left to go", func() bool { return len(pending(w)) == 1 })
	w.CLI("directive", "/stop")
	wantPending(w, 0)
	refusedCLI(w, "withdrawn", "approve", background.ApprovalID, "allow-once")

	orphan := ask(w, "touch marker")
	w.Signal(w.State().Approver.Pid, os.Kill)
	w.Process("kill", orphan.SessionID).OK()
	w.Up()
	w.Await("the request to be tidied away", func() bool { return len(pending(w)) == 0 })
	w.Absent("marker")
}

func TestApprovalEvents(t *testing.T) {
	w := askingWorld(t)
	events := openEvents(w, "")
	reply := ask(w, "echo hi")
	w.CLI("approve", reply.ApprovalID, "allow-once")
	var names []string
	for len(names) < 3 && events.lines.Scan() {
		if name, ok := strings.CutPrefix(events.lines.Text(), "event: "); ok {
			if names = append(names, name); !events.lines.Scan() || !strings.Contains(events.lines.Text(), reply.ApprovalID) {
				t.Errorf("%s has %s", name, events.lines.Text())
			}
		}
	}
	if got := strings.Join(names, " "); got != "exec.approval.requested exec.approval.resolved exec.exited" {
		t.Errorf("got %s", got)
	}
}

func TestAPersonAtATerminal(t *testing.T) {
	w := askingWorld(t)
	watcher := sitDown(w, "approvals", "watch")
	answer := func(command, line string) {
		watcher.see("command    " + command)
		time.Sleep(600 * time.Millisecond) // an answer that comes sooner does not count
		watcher.press(line + "\r")
	}
	user := sitDown(w, "exec", "--", "echo $((6*7))")
	user.see("Waiting for approval")
	answer("echo $((6*7))", "y")
	if user.see("42"); user.exitCode() != 0 {
		t.Error("the approved command failed")
	}
	user = sitDown(w, "exec", "--", "touch marker")
	answer("touch marker", "n not today")
	if user.see("not today"); user.exitCode() != 126 {
		t.Error("the denied command did not exit with 126")
	}
	w.Absent("marker")
}

func TestOnlyTheApproversOwnRootDecides(t *testing.T) {
	w := askingWorld(t)
	reply := ask(w, "touch marker")
	dir := filepath.Join(w.Home, "identity")
	// Whoever holds the gateway's CA can issue any role.
	_, err := identity.OpenAuthority(dir, identity.Decider)
	w.Must(err)
	for role, code := range map[identity.Role]codes.Code{identity.Gateway: codes.PermissionDenied, identity.Operator: codes.PermissionDenied, identity.Decider: codes.Unavailable} {
		address := w.State().Approver.GRPC
		conn, err := rpc.Dial(func() (string, error) { return address, nil }, identity.LocalFiles(dir, role).ClientTLS(identity.Approver))
		w.Must(err)
		_, err = pb.NewApprovalServiceClient(conn).Decide(t.Context(), &pb.DecideRequest{Id: reply.ApprovalID, Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE}})
		wantStatus(t, err, code, "certificate")
		w.Must(conn.Close())
	}
	wantPending(w, 1)
}

func TestPatchesThatNeedApproval(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "ask", backgroundMs: 10}}}`)
	w.Write("bin/tool", "#!/bin/sh\necho old\n")
	w.Must(os.Chmod(w.Path("bin/tool"), 0o755))
	w.CLI("policy", "allow", w.Path("bin/*"))
	w.Patch(nil, "*** Add File: notes.txt", "+x").OK()
	w.Await("the ordinary patch", func() bool { return w.Read("notes.txt") == "x\n" })
	reply := w.Patch(nil, "*** Update File: bin/tool", "-echo old", "+echo new").Pending()
	if !strings.Contains(w.CLI("approvals", "show", reply.ApprovalID), "+echo new") || strings.Contains(w.Read("bin/tool"), "new") {
		t.Error("the patch was not shown, or was applied")
	}
	w.CLI("approve", reply.ApprovalID, "allow-once")
	w.Finish(reply.SessionID).Exited(0, "M bin/tool\n")

	reply = w.Patch(nil, "*** Delete File: bin/tool").Pending()
	w.Config(`{tools: {deny: ["apply_patch"], exec: {mode: "ask"}}}`)
	w.CLI("approve", reply.ApprovalID, "allow-once")
	w.Finish(reply.SessionID).Denied("tools.deny")

	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	w.Patch(nil, "*** Delete File: bin/tool").Refused(403, "bin/tool")
}

func TestChangedSettingsReachWaitingRuns(t *testing.T) {
	w := askingWorld(t)
	tightened, orphaned := ask(w, "touch marker"), ask(w, "touch marker")
	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	w.CLI("approve", tightened.ApprovalID, "allow-once")
	w.Finish(tightened.SessionID).Denied("touch")

	w.Crash(daemon.Host)
	w.Up()
	w.Finish(orphaned.SessionID).Denied("nothing ran")
	w.Absent("marker")
}
