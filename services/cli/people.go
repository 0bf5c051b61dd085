package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/person"
)

// addApproverCode puts the approver's part into the gateway's code, and returns advice if other machines can't reach it.
func addApproverCode(ctx context.Context, invited *pb.InviteResponse) (advice string, err error) {
	approver, err := client.LocalApprover(ctx, client.Options{})
	if err != nil {
		return "", err
	}
	defer approver.Close()
	invitation := invited.Invitation
	decider := &pb.Decider{Id: invitation.Id, Name: invitation.Name, Level: pb.AccessLevel_ACCESS_LEVEL_APPROVER, CodeExpiresAt: invitation.ExpiresAt}
	if invitation.Role == string(identity.Operator) {
		decider.Level = pb.AccessLevel_ACCESS_LEVEL_ADMIN
	}
	response, err := approver.Roster().InviteDecider(ctx, &pb.InviteDeciderRequest{Decider: decider})
	if err != nil {
		return "", err
	}
	invited.Code.Approver = response.Code
	if host, port, _ := net.SplitHostPort(response.Code.Address); net.ParseIP(host).IsLoopback() {
		advice = fmt.Sprintf("Decisions go straight to the approver, which listens only on loopback. Set\n  approver: {grpcListen: \"0.0.0.0:%s\"}\n"+
			"in reins.json and restart, or keep a tunnel open to that port too.\n", port)
	}
	return advice, nil
}

// joinApprover uses the approver's part of a code. The approver is looked for on the gateway's host.
func joinApprover(ctx context.Context, login *pairing.Membership, code *pb.JoinCode, address string) error {
	host, _, _ := net.SplitHostPort(login.Gateway)
	_, port, _ := net.SplitHostPort(code.Approver.Address)
	earlier, err := pairing.Load(login.Decider())
	if err != nil {
		return err
	}
	decider := cmp.Or(earlier, &pairing.Membership{Dir: login.Decider()})
	decider.Gateway = cmp.Or(address, net.JoinHostPort(host, port))
	if err := decider.Join(ctx, code.Approver); err != nil {
		return fmt.Errorf("the gateway has taken the code, which this machine may use again, but the approver has not: %w", err)
	}
	return nil
}

type personRow struct {
	Name  string `json:"name"`
	Level string `json:"level"`
	// Access is "login", "code" (for a login, not used yet) or "console" (a session).
	Access  string    `json:"access"`
	Expires time.Time `json:"expiresAt,omitzero"`
}

func peopleCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List who decides from another machine, and who is signed in to the console", Args: cobra.NoArgs,
		RunE: withApprover(func(ctx context.Context, approver *client.Approver, _ []string) error {
			return listPeople(ctx, approver, asJSON)
		}),
	}
	jsonFlag(list, &asJSON)
	revoke := &cobra.Command{
		Use: "revoke NAME", Short: "End a person's login, codes, links and console sessions", Args: cobra.ExactArgs(1),
		Long: "Ends a person's login, codes, links and console sessions. For the name local, and for people of an OIDC\n" +
			"provider, it only signs them out everywhere.",
		RunE: withApprover(revokePerson),
	}
	return group("people", "See and revoke who can decide; `reins pair --approver` adds someone", "  reins people list\n  reins people revoke NAME", list, revoke, admitCommand())
}

// admitCommand is the second half of `reins pair --approver`, where no one machine has both services' keys.
func admitCommand() *cobra.Command {
	var admin bool
	cmd := &cobra.Command{
		Use: "admit NAME CODE", Short: "Complete a code from `reins pair --approver` on a gateway that runs elsewhere", Args: cobra.ExactArgs(2),
		Long: "Completes a code from `reins pair --approver` on a gateway that runs elsewhere, and prints it. For the code, - reads stdin.",
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			code, err := pairing.Read(args[1], os.Stdin)
			if err != nil {
				return err
			} else if admin != (code.Role == string(identity.Operator)) {
				return errors.New("give --admin for a code that was made with --operator, and for no other")
			}
			members, err := gateway.Admin.ListMembers(ctx, &pb.ListMembersRequest{})
			if err != nil {
				return err
			}
			invited := &pb.InviteResponse{Code: code}
			for _, open := range members.Invitations {
				if open.Decides && open.Role == code.Role && strings.EqualFold(open.Name, args[0]) {
					invited.Invitation = open
				}
			}
			if invited.Invitation == nil {
				return fmt.Errorf("the gateway has no such code for %q: make one there with `reins pair --approver --name NAME`", args[0])
			}
			advice, err := addApproverCode(ctx, invited)
			if err != nil {
				return err
			}
			text, err := pairing.Encode(code)
			fmt.Println(text)
			fmt.Fprint(os.Stderr, advice)
			return err
		}),
	}
	cmd.Flags().BoolVar(&admin, "admin", false, "admit an administrator, for a code that was made with --operator")
	return cmd
}

func listPeople(ctx context.Context, approver *client.Approver, asJSON bool) error {
	response, err := approver.Roster().ListPeople(ctx, &pb.ListPeopleRequest{})
	if err != nil {
		return err
	}
	all := []personRow{}
	for _, decider := range response.Deciders {
		row := personRow{Name: decider.Name, Level: person.Level(decider.Level).String(), Access: "login"}
		if decider.JoinedAt == nil {
			row.Access, row.Expires = "code", decider.CodeExpiresAt.AsTime()
		}
		all = append(all, row)
	}
	for _, session := range response.Sessions {
		all = append(all, personRow{session.Person.Name, person.Level(session.Person.Level).String(), "console", session.ExpiresAt.AsTime()})
	}
	if asJSON {
		return printJSON(all)
	}
	rows := [][]string{{"NAME", "LEVEL", "ACCESS", "EXPIRES"}}
	for _, row := range all {
		expires := "never"
		if !row.Expires.IsZero() {
			expires = row.Expires.Local().Format(time.DateTime)
		}
		rows = append(rows, []string{row.Name, row.Level, row.Access, expires})
	}
	return printTable(rows)
}

func revokePerson(ctx context.Context, approver *client.Approver, args []string) error {
	revoked, err := approver.Roster().RevokePerson(ctx, &pb.RevokePersonRequest{Who: &pb.RevokePersonRequest_Name{Name: args[0]}})
	if err != nil {
		return err
	} else if len(revoked.Deciders) == 0 && revoked.Sessions == 0 {
		return fmt.Errorf("%q has no login, code or session: see `reins people list`", args[0])
	}
	fmt.Printf("Logins and codes revoked: %d. Console sessions ended: %d.\n", len(revoked.Deciders), revoked.Sessions)
	if len(revoked.Deciders) == 0 {
		return nil
	}
	gateway, err := client.Connect(ctx, client.Options{})
	if err != nil {
		return err
	}
	defer gateway.Close()
	return revokeAtGateway(ctx, gateway, revoked.Deciders[0].Name)
}

// revokeAtGateway leaves alone a node or another login that has come to have the name.
func revokeAtGateway(ctx context.Context, gateway *client.Client, name string) error {
	members, err := gateway.Admin.ListMembers(ctx, &pb.ListMembersRequest{})
	for _, invitation := range members.GetInvitations() {
		if invitation.Decides && invitation.Name == name && err == nil {
			_, err = gateway.Admin.CancelInvitation(ctx, &pb.CancelInvitationRequest{Id: invitation.Id})
		}
	}
	for _, login := range members.GetLogins() {
		if login.Decides && login.Name == name && err == nil {
			_, err = gateway.Admin.ChangeMember(ctx, &pb.ChangeMemberRequest{Name: login.Id, Revoke: true})
		}
	}
	if err != nil && status.Code(err) != codes.NotFound {
		return fmt.Errorf("%s can no longer decide, but the gateway may still know them (%s): run `reins nodes revoke %[1]s`", name, status.Convert(err).Message())
	}
	return nil
}
