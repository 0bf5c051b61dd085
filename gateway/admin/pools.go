package admin

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/rpc"
)

// HostPolicy reads a host's own policy, after changing it if a node lets operators do that.
// For a pool, or a node of one, that includes its grants, which can always be revoked.
func (s *Service) HostPolicy(ctx context.Context, request *pb.HostPolicyRequest) (*pb.HostPolicyResponse, error) {
	pool, node := s.poolOf(strings.ToLower(request.Node))
	if pool == "" {
		return s.ownPolicy(ctx, request)
	}
	elsewhere := "its pods' files, such as in the chart's values"
	if pool == grant.Sandboxes {
		elsewhere = "the file of the gateway's host"
	}
	if edit := request.Edit; edit.GetRemove() != "" && cmp.Or(edit.RemoveFrom, string(approvalsfile.Allowlist)) == string(approvalsfile.Allowlist) {
		removed, err := s.Commands.Grants.Revoke(audit.By(ctx), pool, edit.Agent, edit.GetRemove())
		if err == nil && len(removed) == 0 {
			err = status.Errorf(codes.NotFound, "agent %s has no grant %.70q on the pool %s, whose other rules are in %s", edit.Agent, edit.GetRemove(), pool, elsewhere)
		}
		return &pb.HostPolicyResponse{Policy: &pb.OwnPolicy{Changed: int32(len(removed)), Removed: removed}}, err
	} else if edit.GetChange() != nil {
		return nil, rpc.Denied("the pool %s has its rules from %s: change them there", pool, elsewhere)
	}
	response := &pb.HostPolicyResponse{Policy: &pb.OwnPolicy{Document: []byte("{}")}}
	var err error
	if node != "" {
		if response, err = s.ownPolicy(ctx, &pb.HostPolicyRequest{Node: node, SessionKey: request.SessionKey, Edit: request.Edit}); err != nil || response.Policy == nil {
			return response, err
		}
	}
	if response.Policy.Document, err = approvalsfile.Showing(response.Policy.Document, s.Commands.Grants.Rules(pool)); err != nil {
		return nil, rpc.Conflict("the rules of node %s: %v", request.Node, err)
	}
	return response, nil
}

// poolOf returns the pool that a name stands for, as its own or a node's, and a node to ask, if there is one.
func (s *Service) poolOf(name string) (pool, node string) {
	hosts := s.Commands.Hosts
	if member := hosts.Members.Named(name); member != nil || name == "" {
		return member.GetPod().GetPool(), name
	}
	for _, member := range hosts.Members.List() {
		if member.Pod.GetPool() == name && hosts.Connected(hosts.Node(member.Id)) {
			return name, member.Id
		}
	}
	for _, account := range hosts.Settings().Workloads.ServiceAccounts {
		if account.Pool == name {
			return name, ""
		}
	}
	if name == grant.Sandboxes || len(s.Commands.Grants.Rules(name)) > 0 {
		return name, ""
	}
	return "", ""
}
