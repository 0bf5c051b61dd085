package people

import (
	"context"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// Bound keeps people to their part of those calls that the role table can only open as a whole.
func (s *Service) Bound(admin pb.AdminServiceServer) pb.AdminServiceServer { return bounded{admin, s} }

type bounded struct {
	pb.AdminServiceServer
	people *Service
}

func isPerson(ctx context.Context) bool { return identity.CallerFrom(ctx).ID.Role.IsPerson() }

func (b bounded) Directive(ctx context.Context, request *pb.DirectiveRequest) (*pb.DirectiveResponse, error) {
	if isPerson(ctx) && !strings.EqualFold(strings.TrimSpace(request.Text), "/stop") {
		return nil, rpc.Denied("only operators may give directives other than /stop")
	}
	return b.AdminServiceServer.Directive(ctx, request)
}

func (b bounded) HostPolicy(ctx context.Context, request *pb.HostPolicyRequest) (*pb.HostPolicyResponse, error) {
	if isPerson(ctx) && request.Edit.GetChange() != nil && identity.CallerFrom(ctx).ID.Role != identity.ConsoleAdmin {
		return nil, rpc.Denied("only an admin may change rules")
	}
	return b.AdminServiceServer.HostPolicy(ctx, request)
}

func (b bounded) Invite(ctx context.Context, request *pb.InviteRequest) (*pb.InviteResponse, error) {
	if isPerson(ctx) {
		switch who, err := b.people.signedIn(ctx, identity.CallerFrom(ctx).Member); {
		case err != nil:
			return nil, err
		case request.Invitation.GetRole() != string(identity.Node):
			return nil, rpc.Denied("the console pairs only nodes: make a login with `reins pair` on the gateway's machine")
		case who.LoginId != "":
			return nil, rpc.ErrOutlivesLogin
		}
	}
	return b.AdminServiceServer.Invite(ctx, request)
}

func (b bounded) ChangeMember(ctx context.Context, request *pb.ChangeMemberRequest) (*pb.ChangeMemberResponse, error) {
	if member := b.people.Members.Named(request.Name); isPerson(ctx) && member != nil && member.Role != string(identity.Node) {
		return nil, rpc.Denied("%s is a login, which only operators may change", member.Name)
	}
	return b.AdminServiceServer.ChangeMember(ctx, request)
}
