//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
)

func auditLog(w *harness.World, flags ...string) (entries []auditentry.Entry) {
	w.T.Helper()
	for line := range strings.Lines(w.CLI(append([]string{"audit", "--json"}, flags...)...)) {
		var entry auditentry.Entry
		w.Must(json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

// onlyEntry requires that the flags choose one entry, whose JSON has each of the texts.
func onlyEntry(w *harness.World, flags string, texts ...string) {
	w.T.Helper()
	line := w.CLI(append([]string{"audit", "--json"}, strings.Fields(flags)...)...)
	if line == "" || strings.Contains(line, "\n") {
		w.T.Fatalf("%s: want one entry, got:\n%s", flags, line)
	}
	for _, text := range texts {
		if !strings.Contains(line, text) {
			w.T.Errorf("%s: %s is missing from %s", flags, text, line)
		}
	}
}

func TestAuditFollowsRuns(t *testing.T) {
	w := askingWorld(t)
	w.Rules(`{version: 1, agents: {main: {allowlist: ["uname", "sleep"], denylist: ["date"]}}}`)
	token := w.Token("main")
	allowed := w.Send(token, args{"tool": "exec", "args": args{"command": "uname # \u202e\x1b[2J"}, "sessionKey": "chat", "senderId": "u7"}, "X-Openclaw-Message-Channel", "slack").OK()
	onlyEntry(w, "--kind run.ended --run "+allowed.RunID, `"id":"agent/main"`, `"tokenId":"`+strings.Split(token, "_")[1], `"channel":"slack"`, `"senderId":"u7"`,
		`"sessionKey":"chat"`, `"host":"gateway"`, `"verdict":"allow"`, `uname`, `exec-approvals.json`, `"exitCode":0`, w.Workspace, `\u202e\u001b[2J`)
	if table := w.CLI("audit"); strings.ContainsAny(table, "\u202e\x1b") || !strings.Contains(table, `uname # \u202e\x1b[2J`) {
		t.Error(table)
	}

	w.Exec("date").Refused(403)
	onlyEntry(w, "--kind run.refused", `"verdict":"deny"`, `"command":"date"`, "exec-approvals.json")
	w.Exec("uname", args{"host": "node"})
	onlyEntry(w, "--kind run.refused -n 1", `"command":"uname"`, "node")

	asked := ask(w, "echo approved")
	w.CLI("approve", asked.ApprovalID, "allow-always", "--reason", "fine")
	w.Finish(asked.SessionID).Exited(0, "approved\n")
	of := " --approval " + asked.ApprovalID
	onlyEntry(w, "--kind approval.requested"+of, `"verdict":"ask"`, "reins.json")
	onlyEntry(w, "--kind approval.decided"+of, `"decision":"allow-always"`, `"command":"echo approved"`, `"decidedBy":"`, `"decisionReason":"fine"`)
	onlyEntry(w, "--kind run.ended"+of, `"decision":"allow-always"`, `"exitCode":0`)
	onlyEntry(w, "--kind policy -n 1", "+ agents.main.allowlist", "/echo")

	long := w.Start("sleep 600")
	onlyEntry(w, "--run "+long, `"kind":"run.started"`, `"verdict":"allow"`)
	w.Process("kill", long).OK()
	onlyEntry(w, "--kind run.stopped", long, `"id":"agent/main"`)
	onlyEntry(w, "--kind run.ended --run "+long, `"exitReason":"manual-cancel"`)

	for _, flags := range []string{"--agent other", "--host sandbox", "--until 1h", "--since 2999-01-01", "--approval none"} {
		if entries := auditLog(w, strings.Fields(flags)...); len(entries) > 0 {
			t.Errorf("%s: %+v", flags, entries)
		}
	}
	if entries := auditLog(w, "--since", "1h"); len(entries) != len(auditLog(w)) {
		t.Error(entries)
	}
	refusedCLI(w, "run.ended", "audit", "--kind", "runs")
	refusedCLI(w, "90m", "audit", "--since", "yesterday")
	t.Log("\n" + w.CLI("audit") + "\n" + w.CLI("audit", "verify"))
}

func TestAuditHasChangesOfAccess(t *testing.T) {
	w := newWorld(t)
	secret := w.CLI("token", "create", "--agent", "bot")
	w.CLI("token", "revoke", secret)
	onlyEntry(w, "--kind token.created", `"id":"operator/local"`, `"agentId":"bot"`)
	onlyEntry(w, "--kind token.revoked --agent bot", strings.Split(secret, "_")[1])
	w.Send(secret, args{"tool": "exec"}).Refused(401)
	onlyEntry(w, "--kind access", "/tools/invoke", "127.0.0.1")

	dir := filepath.Join(w.Dir, "creds")
	w.CLI("cert", "issue", "--agent", "bot", dir)
	onlyEntry(w, "--kind certificate", `"agentId":"bot"`)
	agent, err := client.Dial(w.State().Gateway.GRPC, identity.Files{Roots: dir + "/ca.pem", Cert: dir + "/cert.pem", Key: dir + "/key.pem"})
	w.Must(err)
	defer agent.Close()
	if _, err := agent.Audit.ListEntries(t.Context(), &pb.ListEntriesRequest{}); status.Code(err) != codes.PermissionDenied {
		t.Error(err)
	}
	onlyEntry(w, "--kind access -n 1", `"id":"agent/bot"`, "ListEntries")

	w.CLI("directive", "/exec security=deny")
	onlyEntry(w, "--kind policy.directive", "/exec security=deny")
	w.CLI("directive", "/exec security=full")
	w.CLI("down")
	w.Config(`{tools: {exec: {timeoutSeconds: 77}}}`)
	w.Up()
	onlyEntry(w, "--kind policy.changed", "reins.json", "+ tools.exec.timeoutSeconds: 77")
	w.Config(`{tools: {exec: {timeoutSeconds: 78}}} // a comment`)
	onlyEntry(w, "--kind policy.changed -n 1", "- tools.exec.timeoutSeconds: 77", "+ tools.exec.timeoutSeconds: 78")

	node := w.Pair("box", "--allow-remote-policy")
	onlyEntry(w, "--kind pairing.invited", "node box")
	onlyEntry(w, "--kind pairing.joined --host box")
	w.NodeRules(node, `{version: 1, defaults: {security: "allowlist"}, agents: {main: {allowlist: ["uname"]}}}`)
	ran := w.Exec("uname", args{"host": "node"}).OK()
	onlyEntry(w, "--kind run.ended --host box", ran.RunID, `"host":"node box"`, `"verdict":"allow"`)
	onlyEntry(w, "--kind policy --host box -n 1", `+ agents.main.allowlist`, "uname")
	w.CLI("policy", "allow", "--node", "box", "date")
	onlyEntry(w, "--kind policy --host box -n 1", `"id":"operator/local"`, "date")
	w.CLI("nodes", "revoke", "box")
	onlyEntry(w, "--kind pairing.revoked", "node box")
	if text := w.CLI("audit", "--limit", "0"); strings.Contains(text, secret) {
		t.Error(text)
	} else {
		t.Log("\n" + text)
	}
}

func TestAuditAndLogsHoldNoSecret(t *testing.T) {
	w := askingWorld(t)
	w.Rules(`{version: 1, agents: {main: {denylist: ["date"]}}}`)
	env := args{"env": args{"API_TOKEN": "in-env-s3cr3t"}}
	w.Exec("date in-env-s3cr3t", env).Refused(403)
	w.Exec("PASSWORD=inline-s3cr3t date").Refused(403)
	w.Exec("echo in-env-s3cr3t", env, args{"workdir": "in-env-s3cr3t"}).Refused(400)
	w.Exec("echo in-env-s3cr3t", env, args{"timeout": -1}).Refused(400)
	for _, decision := range []string{"deny", "allow-once"} {
		asked := ask(w, "TOKEN='inline s3cr3t' true in-env-s3cr3t", env, args{"title": "in-env-s3cr3t"})
		// The next gateway is not told the variables by a caller.
		w.Signal(w.State().Gateway.Pid, syscall.SIGKILL)
		w.Await("the gateway to go", func() bool { return w.State().Gateway.Pid == 0 })
		w.Up()
		w.CLI("approve", asked.ApprovalID, decision, "--reason", "about in-env-s3cr3t")
		w.Finish(asked.SessionID)
	}
	// The caller's shell has put a secret of its own into the command, and a rule would keep it.
	lending := w.Command("exec", "--", "basename", "name", "lent-s3cr3t")
	lending.Env = append(slices.Clone(lending.Env), "GH_TOKEN=lent-s3cr3t")
	w.Must(lending.Start())
	w.Await("the request", func() bool { return len(pending(w)) > 0 })
	refusedCLI(w, "looks like a secret", "approve", pending(w)[0].ID, "allow-always")
	w.CLI("approve", pending(w)[0].ID, "allow-once")
	w.Must(lending.Wait())

	if text := w.CLI("audit", "--json"); strings.Contains(text, "s3cr3t") || !strings.Contains(text, `TOKEN='[secret]' true [secret]`) || !strings.Contains(text, "API_TOKEN") {
		t.Error(text)
	}
	logs, _ := filepath.Glob(filepath.Join(w.Home, "logs", "*"))
	stored, _ := filepath.Glob(filepath.Join(w.Home, "data", "gateway.db*"))
	for _, path := range append(logs, stored...) {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("s3cr3t")) {
			t.Errorf("%s holds a secret", path)
		}
	}
}

func TestAuditSurvivesCrashes(t *testing.T) {
	w := askingWorld(t)
	asked := ask(w, "echo once")
	// The decision is made while the gateway can't take it, and then both die.
	state := w.State()
	w.Signal(state.Gateway.Pid, syscall.SIGSTOP)
	approver, err := client.LocalApprover(t.Context(), client.Options{Home: home.Dir(w.Home), NoStart: true})
	if err == nil {
		defer approver.Close()
		_, err = approver.Decide(t.Context(), &pb.DecideRequest{Id: asked.ApprovalID, Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE}})
	}
	w.Signal(state.Approver.Pid, syscall.SIGKILL)
	w.Signal(state.Gateway.Pid, syscall.SIGKILL)
	w.Must(err)
	w.Await("both to go", func() bool { return w.State().Gateway.Pid+w.State().Approver.Pid == 0 })
	w.Up()
	w.Finish(asked.SessionID).Exited(0, "once\n")
	w.Await("the decision's entry", func() bool { return len(auditLog(w, "--kind", "approval.decided")) > 0 })

	w.Config(`{}`)
	var runs []string
	for range 20 {
		runs = append(runs, w.Exec("true").OK().RunID)
	}
	w.Signal(w.State().Gateway.Pid, syscall.SIGKILL)
	w.Await("the gateway to go", func() bool { return w.State().Gateway.Pid == 0 })
	w.Up()
	var ended []string
	for _, entry := range auditLog(w, "--kind", "run.ended") {
		ended = append(ended, entry.RunID)
	}
	if !slices.Equal(ended, append([]string{asked.RunID}, runs...)) {
		t.Errorf("ran %v, and the log has %v", runs, ended)
	}
	onlyEntry(w, "--kind approval.decided", asked.ApprovalID)
	w.CLI("audit", "verify")
}

func TestAuditVerifyFindsTampering(t *testing.T) {
	w := newWorld(t)
	for i := range 4 {
		w.CLI("exec", "--", fmt.Sprint("echo number", i))
	}
	_, head, _ := strings.Cut(w.CLI("audit", "verify"), "head ")
	w.CLI("audit", "verify", "--head", head)
	refusedCLI(w, "NUMBER:HASH", "audit", "verify", "--head", head[:10])
	victim := auditLog(w, "--kind", "run.ended")[1].Seq
	w.CLI("down")
	db := w.Database("gateway")
	var entry []byte
	w.Must(db.QueryRow(`SELECT entry FROM audit WHERE seq = $1`, victim).Scan(&entry))
	_, err := db.Exec(`UPDATE audit SET entry = $2 WHERE seq = $1`, victim, bytes.ReplaceAll(entry, []byte("number1"), []byte("nothing")))
	w.Must(err)
	w.Must(db.Close())
	if exit := w.Try(nil, "audit", "verify"); exit.Code != 1 || !strings.Contains(exit.Stdout, fmt.Sprintf("entry %d was changed", victim)) {
		t.Errorf("%+v", exit)
	}

	// Once retention has removed it, the rest is sound.
	w.Config(`{limits: {auditRetentionSeconds: 1}}`)
	w.Await("retention", func() bool {
		w.CLI("exec", "--", "true")
		return w.Try(nil, "audit", "verify").Code == 0
	})
}

func TestAuditFollow(t *testing.T) {
	w := newWorld(t)
	w.CLI("exec", "--", "echo before")
	follower := w.Command("audit", "-f", "--kind", "run.ended")
	stdout, err := follower.StdoutPipe()
	w.Must(err)
	w.Must(follower.Start())
	defer func() { _, _ = follower.Process.Kill(), follower.Wait() }()
	lines := bufio.NewScanner(stdout)
	for i, want := range []string{"KIND", "echo before", "echo after"} {
		if i == 2 {
			w.CLI("exec", "--", "echo after")
		}
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("want %q, got %q", want, lines.Text())
		}
	}
}
