package console

import (
	"context"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/selector"
)

type machines struct {
	Nodes       []member     `json:"nodes"`
	Logins      []member     `json:"logins"`
	Invitations []invitation `json:"invitations"`
	Sandboxes   []sandbox    `json:"sandboxes"`
}

type member struct {
	runview.Node
	State string `json:"state"`
}

type invitation struct {
	ID        string            `json:"id"`
	Role      string            `json:"role"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	Reusable  bool              `json:"reusable"`
	Uses      int32             `json:"uses"`
	ExpiresAt time.Time         `json:"expiresAt"`
}

type sandbox struct {
	ID              string    `json:"id"`
	Owner           string    `json:"owner"`
	Backend         string    `json:"backend"`
	WorkspaceAccess string    `json:"workspaceAccess"`
	AllowHosts      []string  `json:"allowHosts,omitempty"`
	Running         int32     `json:"running"`
	StartedAt       time.Time `json:"startedAt,omitzero"`
}

func (c call) admin() pb.AdminServiceClient { return pb.NewAdminServiceClient(c.Gateway) }

func membersOf(nodes []*pb.Node) []member {
	return each(runview.NodesOf(nodes), func(node runview.Node) member { return member{node, node.State()} })
}

func listMachines(ctx context.Context, c call) (machines, error) {
	members, err := c.admin().ListMembers(ctx, &pb.ListMembersRequest{})
	if err != nil {
		return machines{}, err
	}
	running, err := pb.NewSandboxServiceClient(c.Gateway).ListSandboxes(ctx, &pb.ListSandboxesRequest{})
	return machines{
		Nodes:  membersOf(members.Nodes),
		Logins: membersOf(each(members.Logins, func(login *pb.Member) *pb.Node { return &pb.Node{Member: login} })),
		Invitations: each(members.Invitations, func(i *pb.Invitation) invitation {
			return invitation{i.Id, i.Role, i.Name, i.Labels, i.Reusable, i.Uses, moment(i.ExpiresAt)}
		}),
		Sandboxes: each(running.GetSandboxes(), func(s *pb.Sandbox) sandbox {
			return sandbox{s.Id, s.Owner, s.Backend, s.WorkspaceAccess, s.AllowHosts, s.Running, moment(s.StartedAt)}
		}),
	}, err
}

type newNode struct {
	Name     string   `json:"name"`
	Labels   []string `json:"labels"`
	Reusable bool     `json:"reusable"`
}

type joinCode struct {
	Command      string    `json:"command"`
	Address      string    `json:"address"`
	ExpiresAt    time.Time `json:"expiresAt"`
	LoopbackOnly bool      `json:"loopbackOnly"`
}

func invite(ctx context.Context, c call, node newNode) (joinCode, error) {
	labels, err := selector.ParseLabels(node.Labels)
	if err != nil {
		return joinCode{}, rpc.Invalid("%v", err)
	}
	invited, err := c.admin().Invite(ctx, &pb.InviteRequest{
		Invitation: &pb.Invitation{Role: string(identity.Node), Name: strings.TrimSpace(node.Name), Labels: labels, Reusable: node.Reusable},
	})
	if err != nil {
		return joinCode{}, err
	}
	code, err := pairing.Encode(invited.Code)
	return joinCode{"reins-node --join " + code, invited.Code.Address, moment(invited.Invitation.ExpiresAt), invited.LoopbackOnly}, err
}

func cancelInvitation(ctx context.Context, c call) (done, error) {
	_, err := c.admin().CancelInvitation(ctx, &pb.CancelInvitationRequest{Id: c.id()})
	return done{}, err
}

type nodeChange struct {
	Draining *bool `json:"draining"`
	Revoke   bool  `json:"revoke"`
}

func changeNode(ctx context.Context, c call, change nodeChange) (done, error) {
	_, err := c.admin().ChangeMember(ctx, &pb.ChangeMemberRequest{Name: c.id(), Draining: change.Draining, Revoke: change.Revoke})
	return done{}, err
}

func recreateSandbox(ctx context.Context, c call) (done, error) {
	_, err := pb.NewSandboxServiceClient(c.Gateway).Recreate(ctx, &pb.RecreateRequest{Id: c.id()})
	return done{}, err
}
