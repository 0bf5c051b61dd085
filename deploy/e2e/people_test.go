//go:build unix

package e2e

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	access "github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
)

// connectAs reaches the gateway or the approver with one of the gateway's local certificates.
func connectAs(w *harness.World, role, server identity.Role) *grpc.ClientConn {
	state := w.State()
	address := map[identity.Role]string{identity.Gateway: state.Gateway.GRPC, identity.Approver: state.Approver.GRPC}[server]
	conn, err := rpc.DialRemote(address, identity.LocalFiles(home.Dir(w.Home).Identity(), role).ClientTLS(server))
	w.Must(err)
	w.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

func errorOf[T any](_ T, err error) error { return err }

func wantDenial(w *harness.World, what string, err error, denied bool) {
	w.T.Helper()
	if (status.Code(err) == codes.PermissionDenied) != denied || rpc.IsDisconnect(err) || status.Code(err) == codes.Unauthenticated {
		w.T.Errorf("%s: want denied=%v, got %v", what, denied, err)
	}
}

// certified signs in at the gateway as the approver does.
func certified(w *harness.World, level access.Level) *grpc.ClientConn {
	ctx, code := w.T.Context(), rand.Text()
	w.Must(errorOf(w.GRPC().People().OfferLink(ctx, &pb.OfferLinkRequest{CodeHash: access.Hash(code), Level: pb.AccessLevel(level)})))
	public, key, _ := ed25519.GenerateKey(nil)
	response, err := pb.NewPeopleServiceClient(connectAs(w, identity.Approver, identity.Gateway)).SignIn(ctx, &pb.SignInRequest{PublicKey: public, Proof: &pb.SignInRequest_Code{Code: code}})
	w.Must(err)
	roots, _ := os.ReadFile(filepath.Join(home.Dir(w.Home).Identity(), "ca.pem"))
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	credential, err := identity.HeldTLS(roots, response.Certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	w.Must(err)
	conn, err := rpc.DialRemote(w.State().Gateway.GRPC, credential)
	w.Must(err)
	w.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestSignInGivesTheLeastThatALevelNeeds(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	harness.New(t).CLI("login", w.CLI("pair", "--operator", "--name", "ana"))
	const nobody, theApprover = access.Admin + 1, access.Level(0)
	for level := theApprover; level <= access.Admin; level++ {
		conn := connectAs(w, identity.Approver, identity.Gateway)
		if level != theApprover {
			conn = certified(w, level)
		}
		admin, history := pb.NewAdminServiceClient(conn), pb.NewHistoryServiceClient(conn)
		invite := func(role string) error {
			return errorOf(admin.Invite(ctx, &pb.InviteRequest{Invitation: &pb.Invitation{Role: role, AgentId: "main"}}))
		}
		for what, call := range map[string]struct {
			least access.Level
			err   error
		}{
			"search":         {access.Viewer, errorOf(history.SearchRuns(ctx, &pb.SearchRunsRequest{}))},
			"read the audit": {access.Viewer, errorOf(pb.NewAuditServiceClient(conn).ListEntries(ctx, &pb.ListEntriesRequest{}))},
			"read rules":     {access.Viewer, errorOf(admin.HostPolicy(ctx, &pb.HostPolicyRequest{}))},
			"dry run":        {access.Viewer, errorOf(admin.CheckPolicy(ctx, &pb.CheckPolicyRequest{Exec: &pb.ExecRequest{Command: "true"}}))},
			"stop":           {access.Approver, errorOf(history.StopAgent(ctx, &pb.StopAgentRequest{AgentId: "main"}))},
			"pair a node":    {access.Admin, invite("node")},
			"revoke a node":  {access.Admin, errorOf(admin.ChangeMember(ctx, &pb.ChangeMemberRequest{Name: "laptop", Revoke: true}))},
			"change rules":   {access.Admin, errorOf(admin.HostPolicy(ctx, &pb.HostPolicyRequest{Node: "laptop", Edit: &pb.PolicyEdit{Change: &pb.PolicyEdit_Remove{Remove: "x"}}}))},
			"exec":           {nobody, errorOf(pb.NewExecServiceClient(conn).Exec(ctx, &pb.ExecRequest{Command: "true"}))},
			"type":           {nobody, errorOf(pb.NewProcessServiceClient(conn).Write(ctx, &pb.WriteRequest{}))},
			"elevate":        {nobody, errorOf(admin.Directive(ctx, &pb.DirectiveRequest{Text: "/elevated on"}))},
			"make a token":   {nobody, errorOf(admin.CreateToken(ctx, &pb.CreateTokenRequest{AgentId: "main"}))},
			"make operators": {nobody, invite("operator")},
			"make agents":    {nobody, invite("agent")},
			"revoke a login": {nobody, errorOf(admin.ChangeMember(ctx, &pb.ChangeMemberRequest{Name: "ana", Revoke: true}))},
			"make a link":    {nobody, errorOf(pb.NewPeopleServiceClient(conn).OfferLink(ctx, &pb.OfferLinkRequest{CodeHash: access.Hash("x")}))},
		} {
			wantDenial(w, level.String()+" "+what, call.err, level < call.least)
		}
		if level != theApprover {
			w.Must(errorOf(pb.NewPeopleServiceClient(conn).SignOut(ctx, &pb.SignOutRequest{})))
			if err := errorOf(admin.Status(ctx, &pb.StatusRequest{})); status.Code(err) != codes.Unauthenticated {
				t.Errorf("after signing out: %v", err)
			}
		}
	}
}

func TestSignInNeedsGatewayAndApproverBoth(t *testing.T) {
	w, provider, base := worldWithProvider(t)
	ctx := t.Context()
	gateway := pb.NewPeopleServiceClient(connectAs(w, identity.Approver, identity.Gateway))
	public, _, _ := ed25519.GenerateKey(nil)
	other, _, _ := ed25519.GenerateKey(nil)
	signIn := func(key ed25519.PublicKey, token string) error {
		return errorOf(gateway.SignIn(ctx, &pb.SignInRequest{PublicKey: key, Proof: &pb.SignInRequest_IdToken{IdToken: token}}))
	}
	admin := with(harness.Member("ana@example.com", "admins"), harness.Claims{"nonce": access.Nonce(public)})
	wantDenial(w, "no proof", signIn(public, ""), true)
	wantDenial(w, "a guessed code", errorOf(gateway.SignIn(ctx, &pb.SignInRequest{PublicKey: public, Proof: &pb.SignInRequest_Code{Code: "guess"}})), true)
	wantDenial(w, "another signer", signIn(public, provider.Token(admin, w.SigningKey())), true)
	wantDenial(w, "another key", signIn(other, provider.Token(admin)), true)
	wantDenial(w, "a sound token", signIn(public, provider.Token(admin)), false)
	wantDenial(w, "the token again", signIn(public, provider.Token(admin)), true)

	// A link that only the gateway knows opens nothing, and neither does what it learns of a real one.
	w.Must(errorOf(w.GRPC().People().OfferLink(ctx, &pb.OfferLinkRequest{CodeHash: access.Hash(access.GatewayCode("own"))})))
	_, secret, _ := strings.Cut(w.CLI("console", "--print-url"), "#")
	for _, known := range []string{"own", access.GatewayCode(secret)} {
		_, answer := w.Open(base + "/signin#" + known)
		wantAnswer(w, answer, http.StatusForbidden, "mistyped")
	}
	for _, role := range []identity.Role{identity.Gateway, identity.Operator} {
		approver := connectAs(w, role, identity.Approver)
		wantDenial(w, "register a link", errorOf(pb.NewConsoleServiceClient(approver).RegisterLink(ctx, &pb.RegisterLinkRequest{SecretHash: access.Hash("own")})), true)
		wantDenial(w, "invite", errorOf(pb.NewRosterServiceClient(approver).InviteDecider(ctx, &pb.InviteDeciderRequest{})), true)
	}
}

func TestSignInFromAnotherMachineUnderOwnName(t *testing.T) {
	w := askingWorld(t)
	refusedCLI(w, "--name", "pair", "--approver")
	refusedCLI(w, "another meaning", "pair", "--approver", "--name", "local")
	ben, ana, operator := harness.New(t), harness.New(t), harness.New(t)
	operator.CLI("login", w.CLI("pair", "--operator", "--name", "cy"))
	refusedCLI(operator, "pair --approver", "approvals", "list")
	refusedCLI(operator, "pair --approver", "console")

	code := w.CLI("pair", "--approver", "--name", "Ben")
	wantPeople(w, "ben approver code")
	// The gateway can't stand in for the approver, and the try loses nothing.
	refusedCLI(ben, "not the approver that made this code", "login", code, "--approver", w.State().Gateway.GRPC)
	if said := ben.CLI("login", code); !strings.Contains(said, "as the approver ben") {
		t.Error(said)
	}
	refusedCLI(ana, "has been used", "login", code)
	ana.CLI("login", w.CLI("pair", "--operator", "--approver", "--name", "ana"))

	reply := ask(w, "echo approved")
	wantPending(ben, 1)
	ben.CLI("approve", reply.ApprovalID, "allow-once")
	w.Finish(reply.SessionID).Exited(0, "approved\n")
	wantAudited(w, "approval.decided", `"ben"`)
	refusedCLI(ben, "may not", "exec", "--", "true")
	refusedCLI(ben, "only an operator", "people", "revoke", "ana")
	refusedCLI(ana, "machine", "pair", "--approver", "--name", "di")

	bens, anas := ben.SignIn("--level", "admin"), ana.SignIn()
	wantPeople(w, "ana admin login", "ben approver login", "ana admin console", "ben approver console")
	wantAnswer(w, bens.Fetch("/api/machines"), http.StatusOK, "")
	wantAnswer(w, anas.Send(anas.Request(http.MethodPost, "/api/invitations", "{}")), http.StatusForbidden, "outlive")

	// An expired certificate is renewed.
	certificates, _ := filepath.Glob(filepath.Join(ben.Home, "contexts", "*", "approver", "cert.pem"))
	w.Must(os.Remove(certificates[0]))
	w.Crash(daemon.Approver)
	w.Up()
	watch := ben.Command("approvals", "watch", "--json")
	watch.Stdout, _ = os.Create(w.Path("watched"))
	watch.Stderr = watch.Stdout
	w.Must(watch.Start())
	t.Cleanup(func() { _, _ = watch.Process.Kill(), watch.Wait() })
	reply = ask(w, "echo watched")
	w.Await("the request to show", func() bool { return strings.Contains(w.Read("watched"), reply.ApprovalID) })

	w.CLI("nodes", "revoke", "ben")
	w.Await("the watch to end", func() bool { return strings.Contains(w.Read("watched"), "revoked") })
	w.CLI("people", "revoke", "ANA")
	for v, desk := range map[*harness.Visitor]*harness.World{bens: ben, anas: ana} {
		wantSignedIn(w, v, false)
		refusedCLI(desk, "revoked", "approve", reply.ApprovalID, "allow-once")
		refusedCLI(desk, "revoked", "nodes", "list", "--all")
	}
	wantPeople(w)
	refusedCLI(w, "no login", "people", "revoke", "ana")
}

func TestSignInCodeIsOfNoUseAtTheApproverOnceUsedOrCancelled(t *testing.T) {
	w := newWorld(t)
	join := func(code string) error {
		whole, err := pairing.Decode(code)
		return cmp.Or(err, (&pairing.Membership{Dir: t.TempDir()}).Join(t.Context(), whole.GetApprover()))
	}
	used, expired := w.CLI("pair", "--approver", "--name", "ana"), w.CLI("pair", "--approver", "--name", "cy", "--ttl", "1s")
	w.Must(join(used))
	exit := w.Try(nil, "pair", "--approver", "--name", "ben")
	_, id, _ := strings.Cut(exit.Stderr, "(id ")
	if w.CLI("pair", "--cancel", id[:8]); !strings.Contains(exit.Stderr, "approver: {grpcListen") {
		t.Errorf("no advice in: %s", exit.Stderr)
	}
	w.Await("a code to expire", func() bool { return !strings.Contains(w.CLI("people", "list"), "cy") })
	for _, code := range []string{used, expired, exit.Stdout} {
		if err := join(code); err == nil || !strings.Contains(err.Error(), "does not know this code") {
			t.Errorf("got %v", err)
		}
	}
	refusedCLI(w, "taken at the approver", "pair", "--approver", "--name", "ana")
	wantPeople(w, "ana approver login")
}
