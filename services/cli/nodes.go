package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/selector"
)

type pairOptions struct {
	invitation               pb.Invitation
	labels                   []string
	ttl                      lifetime
	address, cancel          string
	approver, operator, list bool
}

func pairCommand() *cobra.Command {
	var o pairOptions
	cmd := &cobra.Command{
		Use: "pair [--name NAME]", Short: "Print a code with which a node, a person or an agent joins", Args: cobra.NoArgs,
		Example: `  reins pair --name laptop                     # there: reins-node --join CODE
  reins pair --reusable --label role=web --ttl 7d
  reins pair --operator --name ana             # there: reins login CODE
  reins pair --approver --name ben             # decides requests, and runs nothing`,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			if o.cancel != "" {
				_, err := gateway.Admin.CancelInvitation(ctx, &pb.CancelInvitationRequest{Id: o.cancel})
				return err
			} else if o.list {
				return listInvitations(ctx, gateway)
			}
			return o.invite(ctx, gateway)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.invitation.Name, "name", "", "its name (default: the joining machine's host name)")
	flags.StringSliceVar(&o.labels, "label", nil, "give the node KEY=VALUE")
	flags.BoolVar(&o.invitation.Reusable, "reusable", false, "let any number join with this code")
	flags.Var(&o.ttl, "ttl", "how long the code works (default 15m, or 24h if reusable)")
	flags.StringVar(&o.address, "address", "", "the host or host:port under which the other machine reaches the gateway")
	flags.BoolVar(&o.operator, "operator", false, "make a login code for an operator")
	flags.StringVar(&o.invitation.AgentId, "agent", "", "make a login code for this agent")
	requireSandboxFlag(cmd, &o.invitation.RequireSandbox)
	flags.BoolVar(&o.approver, "approver", false, "make a login code for a person who decides requests; goes with --operator too")
	flags.BoolVar(&o.list, "list", false, "list the codes that still work")
	flags.StringVar(&o.cancel, "cancel", "", "cancel the code with this id")
	cmd.MarkFlagsMutuallyExclusive("operator", "agent", "label", "list", "cancel")
	cmd.MarkFlagsMutuallyExclusive("approver", "agent", "label", "list", "cancel")
	cmd.MarkFlagsMutuallyExclusive("approver", "reusable")
	return cmd
}

func (o *pairOptions) invite(ctx context.Context, gateway *client.Client) (err error) {
	invitation, use := &o.invitation, "reins login"
	switch {
	case o.operator:
		invitation.Role = string(identity.Operator)
	case o.approver:
		invitation.Role = string(identity.ConsoleApprover)
	case invitation.AgentId != "":
		invitation.Role = string(identity.Agent)
	default:
		invitation.Role, use = string(identity.Node), "reins-node --join"
	}
	if invitation.Labels, err = selector.ParseLabels(o.labels); err != nil {
		return err
	}
	invitation.Decides = o.approver
	response, err := gateway.Admin.Invite(ctx, &pb.InviteRequest{Invitation: invitation, Ttl: o.ttl.Duration})
	if err != nil {
		return err
	}
	code := response.Code
	if _, _, err := net.SplitHostPort(o.address); err == nil {
		code.Address = o.address
	} else if o.address != "" {
		code.Address = net.JoinHostPort(strings.Trim(o.address, "[]"), fmt.Sprint(response.Port))
	}
	var advice string
	if o.approver && daemon.Approver.Elsewhere() != "" {
		advice = fmt.Sprintf("This is only the gateway's half. Where the approver runs, `reins people admit %s CODE` prints the whole code.\n", response.Invitation.Name)
	} else if o.approver {
		if advice, err = addApproverCode(ctx, response); err != nil {
			_, _ = gateway.Admin.CancelInvitation(ctx, &pb.CancelInvitationRequest{Id: response.Invitation.Id})
			return err
		}
	}
	text, err := pairing.Encode(code)
	if err != nil {
		return err
	}
	fmt.Println(text)
	uses := "once"
	if invitation.Reusable {
		uses = "for any number of machines"
	}
	fmt.Fprintf(os.Stderr, "\nOn the other machine, run `%s CODE`. The code (id %s) works %s within %v, and leads to %s.\n",
		use, response.Invitation.Id, uses, time.Until(response.Invitation.ExpiresAt.AsTime()).Round(time.Second), code.Address)
	if response.LoopbackOnly && o.address == "" {
		fmt.Fprintf(os.Stderr, "The gateway listens only on loopback, so other machines can't reach it. Either put\n"+
			"  gateway: {grpcListen: \"0.0.0.0:%d\"}\nin reins.json, run `reins down` and `reins up`, and pair again; or keep a tunnel open from here:\n"+
			"  ssh -N -R %[1]d:127.0.0.1:%[1]d OTHER_MACHINE\n", response.Port)
	}
	fmt.Fprint(os.Stderr, advice)
	return nil
}

func listInvitations(ctx context.Context, gateway *client.Client) error {
	response, err := gateway.Admin.ListMembers(ctx, &pb.ListMembersRequest{})
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "ROLE", "NAME", "USES", "EXPIRES", "LABELS"}}
	for _, code := range response.Invitations {
		rows = append(rows, []string{
			code.Id, code.Role, cmp.Or(code.Name, "-"), fmt.Sprint(code.Uses), code.ExpiresAt.AsTime().Format(time.RFC3339), runview.Node{Labels: code.Labels}.LabelText(),
		})
	}
	return printTable(rows)
}

func nodesCommand() *cobra.Command {
	var asJSON, all bool
	list := &cobra.Command{
		Use: "list [SELECTOR]", Short: "List the paired nodes", Args: cobra.MaximumNArgs(1),
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			nodes, err := findNodes(ctx, gateway, cmp.Or(strings.Join(args, ""), selector.All), all)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(nodes)
			}
			rows := [][]string{{"NAME", "ID", "STATE", "SYSTEM", "ADDRESS", "RUNNING", "LABELS"}}
			for _, n := range nodes {
				rows = append(rows, []string{n.Name, n.ID, n.State(), cmp.Or(strings.Trim(n.OS+"/"+n.Arch, "/"), "-"), cmp.Or(n.Address, "-"), fmt.Sprint(n.Running), n.LabelText()})
			}
			return printTable(rows)
		}),
	}
	list.Flags().BoolVar(&all, "all", false, "also the operators and agents that have logged in")
	describe := &cobra.Command{
		Use: "describe NAME", Short: "Show one node", Args: cobra.ExactArgs(1),
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			nodes, err := findNodes(ctx, gateway, args[0], true)
			switch {
			case err != nil:
				return err
			case len(nodes) != 1:
				return fmt.Errorf("%q is not one node: see `reins nodes list`", args[0])
			case asJSON:
				return printJSON(nodes[0])
			}
			n := nodes[0]
			return printTable([][]string{
				{"name", n.Name}, {"id", n.ID}, {"state", n.State()}, {"running", fmt.Sprint(n.Running)}, {"labels", n.LabelText()}, {"address", n.Address},
				{"system", n.OS + "/" + n.Arch}, {"host name", n.Hostname}, {"shell", n.Shell}, {"workspace", n.Workspace}, {"version", n.Version},
				{"remote policy", fmt.Sprint(n.RemotePolicy)}, {"joined", n.JoinedAt}, {"last connected", n.ConnectedAt},
			})
		}),
	}
	cmd := group("nodes", "See and manage paired nodes", "  reins nodes list role=web\n  reins nodes label web-1 zone=b", list, describe,
		changeMember("revoke NAME", "Cut off a node or a login for good, and end its commands", &pb.ChangeMemberRequest{Revoke: true}),
		changeMember("drain NAME", "Give a node no new commands, and let the running ones end", &pb.ChangeMemberRequest{Draining: new(true)}),
		changeMember("resume NAME", "Undo drain", &pb.ChangeMemberRequest{Draining: new(false)}),
		changeMember("label NAME KEY=VALUE...", "Set labels; KEY= removes one", nil))
	jsonFlag(cmd, &asJSON)
	return cmd
}

// findNodes asks as an operator, or for an agent's login as that agent.
func findNodes(ctx context.Context, gateway *client.Client, query string, logins bool) ([]runview.Node, error) {
	if _, err := selector.Parse(query); err != nil && selector.Is(query) {
		return nil, err
	}
	response, err := gateway.Admin.ListMembers(ctx, &pb.ListMembersRequest{})
	if status.Code(err) == codes.PermissionDenied {
		own, err := gateway.Exec.ListNodes(ctx, &pb.ListNodesRequest{Selector: query})
		return runview.NodesOf(own.GetNodes()), err
	}
	nodes := response.GetNodes()
	for _, member := range response.GetLogins() {
		if logins {
			nodes = append(nodes, &pb.Node{Member: member})
		}
	}
	return runview.NodesOf(slices.DeleteFunc(nodes, func(node *pb.Node) bool { return !selector.Names(query, node.Member) })), err
}

// changeMember sends a request, or with none the labels that follow the name.
func changeMember(use, short string, request *pb.ChangeMemberRequest) *cobra.Command {
	arguments := cobra.ExactArgs(1)
	if request == nil {
		request, arguments = &pb.ChangeMemberRequest{}, cobra.MinimumNArgs(2)
	}
	return &cobra.Command{
		Use: use, Short: short, Args: arguments,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) (err error) {
			request.Name = args[0]
			if request.Labels, err = selector.ParseLabels(args[1:]); err == nil {
				_, err = gateway.Admin.ChangeMember(ctx, request)
			}
			return err
		}),
	}
}
