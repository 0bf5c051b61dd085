//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

func dialService(w *harness.World, service daemon.Service, role identity.Role, credential identity.Files) *grpc.ClientConn {
	w.T.Helper()
	conn, err := rpc.Dial(service.Address(home.Dir(w.Home)), credential.ClientTLS(role))
	w.Must(err)
	w.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

// allowAs allows a request with a decider's certificate in another name than the local one.
func allowAs(w *harness.World, name, id string) error {
	w.T.Helper()
	dir := home.Dir(w.Home)
	authority, err := identity.OpenAuthority(dir.Approver(), identity.Decider)
	w.Must(err)
	key, keyPEM, err := identity.NewKey()
	w.Must(err)
	certificate, err := authority.Issue(identity.ID{Role: identity.Decider, Name: name}, key.Public(), time.Hour)
	w.Must(err)
	path := filepath.Join(w.T.TempDir(), "decider.pem")
	w.Must(os.WriteFile(path, append(certificate, keyPEM...), 0o600))
	conn := dialService(w, daemon.Approver, identity.Approver, identity.Files{Roots: identity.LocalFiles(dir.Identity(), identity.Approver).Roots, Cert: path, Key: path})
	_, err = pb.NewApprovalServiceClient(conn).Decide(w.T.Context(), &pb.DecideRequest{Id: id, Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE}}, grpc.WaitForReady(true))
	return err
}

// wantAnswers waits until the audit log has exactly these answers to a request, each as "WHO via SURFACE: DECISION".
func wantAnswers(w *harness.World, id string, want ...string) {
	w.T.Helper()
	log := pb.NewAuditServiceClient(dialService(w, daemon.Gateway, identity.Gateway, identity.LocalFiles(home.Dir(w.Home).Identity(), identity.Operator)))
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
	wantAll(t, w.CLI("policy", "ask", "touch", "--approvers", "2"), "2 approvers")
	refusedCLI(w, "from 1 to 9", "policy", "ask", "touch", "--approvers", "10")
	wantAll(t, w.Try(nil, "policy", "check", "--", "touch x").Stdout, "2 different approvers")

	allowed, denied := ask(w, "touch allowed"), ask(w, "touch denied")
	refusedCLI(w, "allow-always is not possible", "approve", allowed.ApprovalID, "allow-always")
	wantAll(t, w.CLI("approve", allowed.ApprovalID, "allow-once"), "still pending", "1 of 2")
	w.Signal(w.State().Approver.Pid, os.Kill)
	w.Up()
	refusedCLI(w, "already allowed", "approve", allowed.ApprovalID, "allow-once")
	wantAll(t, w.CLI("approvals", "show", allowed.ApprovalID), "1 of 2, by local")
	w.Process("poll", allowed.SessionID).Pending()
	w.Absent("allowed")
	w.Must(allowAs(w, "ana", allowed.ApprovalID))
	w.Finish(allowed.SessionID).Exited(0, "")

	w.Must(allowAs(w, "ana", denied.ApprovalID))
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
	desk := harness.New(t)
	desk.CLI("login", w.CLI("pair", "--operator", "--name", "ana"))
	exec := desk.Command("exec", "--", "touch marker")
	w.Must(exec.Start())
	request := awaitRequest(w)
	wantStatus(t, allowAs(w, "ana", request.ID), codes.PermissionDenied, "your own")
	w.Must(allowAs(w, "bo", request.ID))
	if w.Must(exec.Wait()); request.RequestedBy != "ana" {
		t.Errorf("requested by %q", request.RequestedBy)
	}

	sent := w.Send(w.Token("main"), args{"tool": "exec", "senderId": "Bo", "args": args{"command": "touch other", "yieldMs": 0}}, "x-openclaw-message-channel", "irc").Pending()
	wantAll(t, w.CLI("approvals", "show", sent.ApprovalID), "Bo on irc, who can't allow it")
	wantStatus(t, allowAs(w, "bo", sent.ApprovalID), codes.PermissionDenied, "your own")
	w.CLI("approve", sent.ApprovalID, "allow-once")
	w.Finish(sent.SessionID).Exited(0, "")
	wantAnswers(w, request.ID, "bo via cli: allow-once")
}

func TestAnAgentsApproverGroup(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "ask"}}, agents: {entries: {main: {tools: {exec: {approverGroup: "sre"}}}}}}`)
	reply := ask(w, "touch marker")
	wantAll(t, w.CLI("approvals", "show", reply.ApprovalID), "only members of sre")
	wantStatus(t, allowAs(w, "ana", reply.ApprovalID), codes.PermissionDenied, "members of sre")
	w.CLI("approve", reply.ApprovalID, "allow-once")
	w.Finish(reply.SessionID).Exited(0, "")
	wantAnswers(w, reply.ApprovalID, "local via cli: allow-once")
}
