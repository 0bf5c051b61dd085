package people

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const approverPatience = 10 * time.Second

// Bound keeps people to their part of those calls that the role table can only open as a whole.
// It also passes on to the approver the revocation of someone who decides.
func (s *Service) Bound(admin pb.AdminServiceServer) pb.AdminServiceServer { return bounded{admin, s} }

type bounded struct {
	pb.AdminServiceServer
	people *Service
}

func isPerson(ctx context.Context) bool { return identity.CallerFrom(ctx).ID.Role.IsPerson() }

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
	response, err := b.AdminServiceServer.ChangeMember(ctx, request)
	if member := response.GetMember(); err == nil && request.Revoke && member.Decides {
		err = b.revokeAtApprover(ctx, member.Name, &pb.RevokePersonRequest{Who: &pb.RevokePersonRequest_Name{Name: member.Name}})
	}
	return response, err
}

func (b bounded) CancelInvitation(ctx context.Context, request *pb.CancelInvitationRequest) (*pb.CancelInvitationResponse, error) {
	open, err := b.people.Members.Invitations(ctx)
	if err != nil {
		return nil, err
	}
	var invitation *pb.Invitation
	if i := slices.IndexFunc(open, func(one *pb.Invitation) bool { return one.Id == request.Id }); i >= 0 {
		invitation = open[i]
	}
	if isPerson(ctx) && invitation != nil && invitation.Role != string(identity.Node) {
		return nil, rpc.Denied("that code is for a login, and only operators may cancel it")
	}
	response, err := b.AdminServiceServer.CancelInvitation(ctx, request)
	if err == nil && invitation.GetDecides() {
		err = b.revokeAtApprover(ctx, invitation.Name, &pb.RevokePersonRequest{Who: &pb.RevokePersonRequest_InvitationId{InvitationId: request.Id}})
	}
	return response, err
}

func (b bounded) revokeAtApprover(ctx context.Context, name string, request *pb.RevokePersonRequest) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), approverPatience)
	defer cancel()
	if _, err := b.people.Roster.RevokePerson(ctx, request, grpc.WaitForReady(true)); err != nil {
		return rpc.Unavailable("the gateway has cut off %s, but the approver has not (%s): run `reins people revoke %[1]s`", name, status.Convert(err).Message())
	}
	return nil
}
