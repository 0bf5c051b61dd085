package admin

import (
	"cmp"
	"context"
	"maps"
	"net"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/selector"
)

const (
	defaultCodeLifetime     = 15 * time.Minute
	defaultReusableLifetime = 24 * time.Hour
)

// Invite makes a join code.
func (s *Service) Invite(ctx context.Context, request *pb.InviteRequest) (*pb.InviteResponse, error) {
	invitation, lifetime := cmp.Or(request.Invitation, &pb.Invitation{}), defaultCodeLifetime
	if invitation.Reusable {
		lifetime = defaultReusableLifetime
	}
	if lifetime = cmp.Or(request.Ttl.AsDuration(), lifetime); lifetime < 0 {
		return nil, rpc.Invalid("ttl must be above zero")
	}
	root, err := s.Authority.Fingerprint()
	if err != nil {
		return nil, rpc.Conflict("%v", err)
	}
	approverKey, err := s.ApproverKey()
	if err != nil {
		return nil, rpc.Unavailable("the approver has not made its key yet (run `reins up`): %v", err)
	}
	invitation.ExpiresAt = timestamppb.New(time.Now().Add(lifetime))
	secret, err := s.Commands.Hosts.Members.Invite(audit.By(ctx), invitation)
	if err != nil {
		return nil, err
	}
	listening := s.Listening()
	code := &pb.JoinCode{Address: cmp.Or(s.Commands.Hosts.Settings().Gateway.PublicAddress, reachable(listening)), Root: root, Secret: secret, Role: invitation.Role}
	if invitation.Role == string(identity.Node) {
		code.ApproverKey = approverKey
	}
	return &pb.InviteResponse{Invitation: invitation, Code: code, LoopbackOnly: listening.IP.IsLoopback(), Port: int32(listening.Port)}, nil
}

// reachable guesses the address under which other machines see a listener.
func reachable(listening *net.TCPAddr) string {
	guess := *listening
	if guess.IP.IsUnspecified() {
		guess.IP = net.IPv4(127, 0, 0, 1)
		own, _ := net.InterfaceAddrs()
		for _, address := range own {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
				guess.IP = network.IP
				break
			}
		}
	}
	return guess.String()
}

// CancelInvitation makes a code useless.
func (s *Service) CancelInvitation(ctx context.Context, request *pb.CancelInvitationRequest) (*pb.CancelInvitationResponse, error) {
	return &pb.CancelInvitationResponse{}, s.Commands.Hosts.Members.Cancel(ctx, audit.By(ctx), request.Id)
}

// ListMembers lists who has joined, and the codes that are open.
func (s *Service) ListMembers(ctx context.Context, _ *pb.ListMembersRequest) (*pb.ListMembersResponse, error) {
	hosts := s.Commands.Hosts
	response := &pb.ListMembersResponse{Nodes: hosts.Nodes("")}
	for _, member := range hosts.Members.List() {
		if member.Role != string(identity.Node) {
			response.Logins = append(response.Logins, member)
		}
	}
	var err error
	response.Invitations, err = hosts.Members.Invitations(ctx)
	return response, err
}

// ChangeMember labels, drains or revokes.
func (s *Service) ChangeMember(ctx context.Context, request *pb.ChangeMemberRequest) (*pb.ChangeMemberResponse, error) {
	hosts := s.Commands.Hosts
	member, err := hosts.Members.Change(audit.By(ctx), request.Name, func(member *pb.Member) error {
		if member.Pod != nil && len(request.Labels) > 0 {
			return rpc.Conflict("node %s has its labels from its pool: set workloads.serviceAccounts[%q].labels", member.Name, member.Pod.ServiceAccount)
		}
		labels := map[string]string{}
		maps.Copy(labels, member.Labels)
		maps.Copy(labels, request.Labels)
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
		if err := selector.CheckLabels(labels); err != nil {
			return rpc.Invalid("%v", err)
		}
		if member.Labels = labels; request.Draining != nil {
			member.Draining = *request.Draining
		}
		if request.Revoke {
			member.RevokedAt = timestamppb.Now()
		}
		return nil
	})
	return &pb.ChangeMemberResponse{Member: member}, err
}

// ownPolicy is HostPolicy for what the host itself has.
func (s *Service) ownPolicy(ctx context.Context, request *pb.HostPolicyRequest) (*pb.HostPolicyResponse, error) {
	hosts := s.Commands.Hosts
	host := hosts.Local
	if request.Node != "" {
		member := hosts.Members.Named(request.Node)
		if member.GetRole() != string(identity.Node) {
			return nil, rpc.Invalid("there is no node %.70q: see `reins nodes list`", request.Node)
		}
		host = hosts.Node(member.Id)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*hostPatience)
	defer cancel()
	caller := identity.CallerFrom(ctx)
	edit := cmp.Or(request.Edit, &pb.PolicyEdit{Agent: caller.AgentID})
	caller.AgentID = edit.Agent // whose layers are wanted
	var err error
	if edit.Policy, err = s.Commands.PolicyOf(identity.WithCaller(ctx, caller), request.SessionKey); err != nil {
		return nil, err
	}
	if host.Barred != nil && edit.Change == nil {
		// A gateway with no host has the layers all the same, and the rules that bind its sandboxes.
		document, err := s.Commands.Approvals.Load()
		if err != nil {
			return nil, rpc.Conflict("%v", err)
		}
		return &pb.HostPolicyResponse{Policy: &pb.OwnPolicy{Policy: edit.Policy, Document: document}}, nil
	}
	var reply *pb.Reply
	call := func() { reply, err = host.Call(ctx, &pb.Call{Operation: &pb.Call_Policy{Policy: edit}}) }
	if edit.Change == nil {
		call()
	} else if err = host.Here(); err == nil {
		s.Policies.Edit(ctx, host, call)
	}
	return &pb.HostPolicyResponse{Policy: reply.GetPolicy()}, err
}
