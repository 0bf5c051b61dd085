//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func postAs(v *harness.Visitor, path, body string) harness.Answer {
	return v.Send(v.Request(http.MethodPost, "/api/"+path, body))
}

func TestTheConsoleRefusesWhatALevelMayNot(t *testing.T) {
	w := askingWorld(t)
	w.Rules(`{agents: {main: {allowlist: ["sleep"], denylist: ["shutdown"]}}}`)
	running := w.Exec("sleep 600", args{"background": true})
	request := ask(w, "touch marker # hunter2-hunter2", args{"env": args{"API_TOKEN": "hunter2-hunter2"}, "input": "private input"})
	viewer, approver, admin := w.SignIn("--level", "viewer"), w.SignIn("--level", "approver"), w.SignIn()
	stranger := w.Visit(admin.Base)

	for _, path := range []string{"me", "approvals", "approvals/" + request.ApprovalID, "runs", "runs/" + running.RunID, "audit", "machines", "policy"} {
		wantAnswer(w, stranger.Fetch("/api/"+path), 401, "unauthorized")
		seen := viewer.Fetch("/api/" + path)
		if wantAnswer(w, seen, 200, "{"); strings.Contains(seen.Body, "hunter2") || strings.Contains(seen.Body, "private input") {
			t.Errorf("a viewer gets from %s: %s", path, seen.Body)
		}
	}
	wantAnswer(w, approver.Fetch("/api/approvals"), 200, "private input")
	for path, body := range map[string]string{
		"approvals/" + request.ApprovalID: `{"decision": "allow-once"}`, "runs/" + running.RunID + "/stop": `{}`,
		"stop/agent": `{"agentId": "main"}`, "stop/conversation": `{"agentId": "main", "sessionKey": "main"}`,
	} {
		wantAnswer(w, postAs(stranger, path, body), 401, "unauthorized")
		wantAnswer(w, postAs(viewer, path, body), 403, "needs the level approver")
	}
	for _, path := range []string{"invitations", "invitations/x/cancel", "nodes/x", "sandboxes/x/recreate", "policy/revoke"} {
		wantAnswer(w, postAs(approver, path, `{}`), 403, "needs the level admin")
	}
	// The gateway can only tighten its own host's rules.
	wantAnswer(w, postAs(admin, "policy/revoke", `{"agent": "main", "list": "deny", "rule": "shutdown"}`), 403, "takes no changes")
	wantPending(w, 1)
	w.Process("poll", running.SessionID).Running()
	w.Await("a refusal in the audit log", func() bool {
		return strings.Contains(admin.Fetch("/api/audit?kind=access.refused").Body, "needs the level")
	})
}

func TestTheConsoleSaysWhatIsWrong(t *testing.T) {
	w := askingWorld(t)
	request, admin := ask(w, "touch marker"), w.SignIn()
	path := "approvals/" + request.ApprovalID
	for body, words := range map[string]string{
		`{`: "body", `{}`: "must be allow-once", `{"decision": "yes"}`: "is no decision", `{"decision": "expired"}`: "must be allow-once", `{"decison": "deny"}`: "decision",
		`{"decision": "allow-always", "scope": "all"}`: "is no scope", `{"decision": "allow-always", "seconds": -1}`: "above zero",
	} {
		wantAnswer(w, postAs(admin, path, body), 400, words)
	}
	for _, path := range []string{"runs?status=odd", "audit?kind=odd", "audit?cursor=odd", "policy?node=odd", "policy?agent=%00"} {
		wantAnswer(w, admin.Fetch("/api/"+path), 400, "invalid_request")
	}
	wantAnswer(w, admin.Fetch("/api/runs/odd"), 404, "not_found")
	wantAnswer(w, admin.Fetch("/api/runs/odd/output"), 200, "event: end\ndata: {\"type\":\"not_found\"")
	wantAnswer(w, postAs(admin, "policy/revoke", `{"agent": "main", "list": "allow", "rule": "odd"}`), 404, "no longer there")

	// Deciding needs no gateway.
	w.Signal(w.State().Gateway.Pid, syscall.SIGKILL)
	w.Await("the console to miss the gateway", func() bool { return strings.Contains(admin.Fetch("/api/runs").Body, "the gateway can't be reached") })
	wantAnswer(w, postAs(admin, path, `{"decision": "allow-once"}`), 200, "was allowed once")
	wantAnswer(w, postAs(admin, path, `{"decision": "deny"}`), 409, "was allowed once")
	w.Up()
	w.Finish(request.SessionID).Exited(0, "")
}
