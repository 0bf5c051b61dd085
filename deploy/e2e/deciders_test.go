//go:build unix

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc"

	"github.com/reins/reins/deploy/chatfake"
	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// deskOf is the machine of someone who decides under a name of their own.
func deskOf(w *harness.World, name string, flags ...string) *harness.World {
	w.T.Helper()
	desk := harness.New(w.T)
	desk.CLI("login", w.CLI(append([]string{"pair", "--approver", "--name", name}, flags...)...))
	return desk
}

// wantAnswers waits until the audit log has exactly these answers to a request, each as "WHO via SURFACE: DECISION".
func wantAnswers(w *harness.World, id string, want ...string) {
	w.T.Helper()
	dir := home.Dir(w.Home)
	conn, err := rpc.Dial(daemon.Gateway.Address(dir), identity.LocalFiles(dir.Identity(), identity.Operator).ClientTLS(identity.Gateway))
	w.Must(err)
	defer conn.Close()
	log := pb.NewAuditServiceClient(conn)
	var got []string
	w.Await(fmt.Sprintf("the audit entries %q", want), func() bool {
		page, err := log.ListEntries(w.T.Context(), &pb.ListEntriesRequest{OldestFirst: true, Filter: &pb.AuditFilter{
			ApprovalId: id, Kinds: []pb.AuditKind{pb.AuditKind_AUDIT_KIND_APPROVAL_NOTED, pb.AuditKind_AUDIT_KIND_APPROVAL_DECIDED},
		}}, grpc.WaitForReady(true))
		w.Must(err)
		got = nil
		for _, entry := range page.Entries {
			got = append(got, fmt.Sprintf("%s via %s: %s", entry.Actor.GetId(), entry.Resolution.GetSurface(), approvalview.Decision(entry.Resolution.GetDecision())))
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		w.T.Errorf("the audit log has %q, want %q", got, want)
	}
}

func awaitRequest(w *harness.World) (request approvalview.Request) {
	w.T.Helper()
	w.Await("a request", func() bool {
		requests := pending(w)
		if len(requests) > 0 {
			request = requests[0]
		}
		return len(requests) > 0
	})
	return request
}

func TestTwoApprovers(t *testing.T) {
	w := newWorld(t)
	w.CLI("policy", "ask", "touch")
	wantText(w, w.CLI("policy", "ask", "touch", "--approvers", "2"), "2 approvers")
	refusedCLI(w, "from 1 to 9", "policy", "ask", "touch", "--approvers", "10")
	wantText(w, w.Try(nil, "policy", "check", "--", "touch x").Stdout, "2 different approvers")

	ana := deskOf(w, "ana")
	allowed, denied := ask(w, "touch allowed"), ask(w, "touch denied")
	refusedCLI(w, "allow-always is not possible", "approve", allowed.ApprovalID, "allow-always")
	wantText(w, w.CLI("approve", allowed.ApprovalID, "allow-once"), "still pending", "1 of 2")
	w.Signal(w.State().Approver.Pid, os.Kill)
	w.Up()
	refusedCLI(w, "already allowed", "approve", allowed.ApprovalID, "allow-once")
	wantText(w, w.CLI("approvals", "show", allowed.ApprovalID), "1 of 2, by local")
	w.Process("poll", allowed.SessionID).Pending()
	w.Absent("allowed")
	ana.CLI("approve", allowed.ApprovalID, "allow-once")
	w.Finish(allowed.SessionID).Exited(0, "")

	ana.CLI("approve", denied.ApprovalID, "allow-once")
	w.CLI("approve", denied.ApprovalID, "deny", "--reason", "not today")
	w.Finish(denied.SessionID).Denied("not today")
	w.Absent("denied")
	wantAnswers(w, allowed.ApprovalID, "local via cli: allow-once", "ana via cli: allow-once")
	wantAnswers(w, denied.ApprovalID, "ana via cli: allow-once", "local via cli: deny")
}

func TestNothingGetsRoundTwoApprovers(t *testing.T) {
	w := askingWorld(t)
	early := ask(w, "touch marker")
	w.Rules(`{defaults: {askFallback: "full"}, agents: {main: {asklist: [{pattern: "touch", approvers: 2}]}}}`)
	w.CLI("approve", early.ApprovalID, "allow-once")
	w.Finish(early.SessionID).Denied("2 different approvers")

	w.Config(`{approver: {expirySeconds: 1}}`)
	if exit := w.Try(nil, "exec", "--", "touch marker"); exit.Code != 126 {
		t.Errorf("askFallback decided: %+v", exit)
	}
	w.Absent("marker")
}

func TestNobodyAllowsTheirOwnRequest(t *testing.T) {
	w := askingWorld(t)
	ana, bo := deskOf(w, "ana", "--operator"), deskOf(w, "bo")
	exec := ana.Command("exec", "--", "touch marker")
	w.Must(exec.Start())
	request := awaitRequest(w)
	refusedCLI(ana, "your own", "approve", request.ID, "allow-once")
	anaInConsole, _ := w.Open(ana.CLI("console", "--print-url"))
	wantText(w, anaInConsole.Fetch("/api/approvals/"+request.ID).Body, "your own")
	bo.CLI("approve", request.ID, "allow-once")
	if w.Must(exec.Wait()); request.RequestedBy != "ana" {
		t.Errorf("requested by %q", request.RequestedBy)
	}

	sent := w.Send(w.Token("main"), args{"tool": "exec", "senderId": "Bo", "args": args{"command": "touch other", "yieldMs": 0}}, "x-openclaw-message-channel", "irc").Pending()
	wantText(w, w.CLI("approvals", "show", sent.ApprovalID), "Bo on irc, who can't allow it")
	refusedCLI(bo, "your own", "approve", sent.ApprovalID, "allow-once")
	w.CLI("approve", sent.ApprovalID, "allow-once")
	w.Finish(sent.SessionID).Exited(0, "")
	wantAnswers(w, request.ID, "bo via cli: allow-once")
	onlyEntry(w, "--kind approval.requested --approval "+request.ID, `"id":"operator/ana"`)
}

func TestAnAgentsApproverGroup(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "ask"}}, agents: {entries: {main: {tools: {exec: {approverGroup: "sre"}}}}}}`)
	reply := ask(w, "touch marker")
	wantText(w, w.CLI("approvals", "show", reply.ApprovalID), "only members of sre")
	refusedCLI(deskOf(w, "ana"), "members of sre", "approve", reply.ApprovalID, "allow-once")
	w.CLI("approve", reply.ApprovalID, "allow-once")
	w.Finish(reply.SessionID).Exited(0, "")
	wantAnswers(w, reply.ApprovalID, "local via cli: allow-once")
}

func TestOnePersonUnderSeveralNames(t *testing.T) {
	w := newWorld(t)
	room, provider := newChatRoom(w, "webhook"), w.Provider()
	w.Config(fmt.Sprintf(`{tools: {exec: {mode: "ask", approverGroup: "sre"}}, approvals: {exec: {targets: [%s]}},
		approver: {oidc: %s, people: [{names: ["ann", "a.lind@example.com"], groups: ["sre"]}, {names: ["bo"], groups: ["sre"]}]}}`, room.target(0), provider.Settings("")))
	w.Up()
	w.CLI("policy", "ask", "touch", "--approvers", "2")
	ann, bo := deskOf(w, "ann"), deskOf(w, "bo")
	inConsole, _ := provider.SignIn(w.State().Approver.HTTP, harness.Member("a.lind@example.com", "approvers"))

	asked := ask(w, "touch marker")
	wantText(w, ann.CLI("approve", asked.ApprovalID, "allow-once"), "1 of 2")
	wantText(w, inConsole.Send(inConsole.Request("POST", "/api/approvals/"+asked.ApprovalID, `{"decision": "allow-once"}`)).Body, "already allowed")
	bo.CLI("approve", asked.ApprovalID, "allow-once")
	w.Finish(asked.SessionID).Exited(0, "")

	// What she asks for in a chat is her own at the command line too.
	call := args{"tool": "exec", "senderId": room.Users[chatfake.Ann], "args": args{"command": "mkdir other", "yieldMs": 0}}
	refusedCLI(ann, "your own", "approve", w.Send(w.Token("main"), call, "x-openclaw-message-channel", "webhook").Pending().ApprovalID, "allow-once")
}
