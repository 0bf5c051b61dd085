package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

// AgentHeader is the metadata key in which an operator names the agent that it acts as.
const AgentHeader = "reins-agent"

var (
	operators = []identity.Role{identity.Operator}
	callers   = []identity.Role{identity.Agent, identity.Operator}
	gateways  = []identity.Role{identity.Gateway}
	deciders  = []identity.Role{identity.Decider}
	hosts     = []identity.Role{identity.Node, identity.Sandbox}
	everyone  = []identity.Role{identity.Gateway, identity.Approver, identity.Node, identity.Agent, identity.Operator}
)

// permitted lists who may call each RPC. One that is missing is refused to all.
var permitted = map[string][]identity.Role{
	pb.ExecService_Exec_FullMethodName:       callers,
	pb.ExecService_ExecStream_FullMethodName: callers,
	pb.ExecService_Cancel_FullMethodName:     callers,
	pb.ExecService_ApplyPatch_FullMethodName: callers,
	pb.ToolService_Invoke_FullMethodName:     callers,
	pb.ToolService_ListTools_FullMethodName:  callers,

	pb.ProcessService_List_FullMethodName:        callers,
	pb.ProcessService_Poll_FullMethodName:        callers,
	pb.ProcessService_Log_FullMethodName:         callers,
	pb.ProcessService_Write_FullMethodName:       callers,
	pb.ProcessService_SendKeys_FullMethodName:    callers,
	pb.ProcessService_Paste_FullMethodName:       callers,
	pb.ProcessService_GetScreen_FullMethodName:   callers,
	pb.ProcessService_Resize_FullMethodName:      callers,
	pb.ProcessService_Attach_FullMethodName:      callers,
	pb.ProcessService_Kill_FullMethodName:        callers,
	pb.ProcessService_Remove_FullMethodName:      callers,
	pb.ProcessService_WatchEvents_FullMethodName: callers,

	pb.AdminService_Status_FullMethodName:                operators,
	pb.AdminService_Directive_FullMethodName:             operators,
	pb.AdminService_CheckPolicy_FullMethodName:           operators,
	pb.AdminService_ReadOpenClawApprovals_FullMethodName: operators,
	pb.AdminService_CreateToken_FullMethodName:           operators,
	pb.AdminService_ListTokens_FullMethodName:            operators,
	pb.AdminService_RevokeToken_FullMethodName:           operators,
	pb.AdminService_IssueCertificate_FullMethodName:      operators,

	pb.ApprovalService_Submit_FullMethodName:         gateways,
	pb.ApprovalService_Await_FullMethodName:          gateways,
	pb.ApprovalService_Withdraw_FullMethodName:       gateways,
	pb.ApprovalService_ListApprovals_FullMethodName:  {identity.Gateway, identity.Decider},
	pb.ApprovalService_Decide_FullMethodName:         deciders,
	pb.ApprovalService_WatchApprovals_FullMethodName: deciders,

	pb.LinkService_Link_FullMethodName: hosts,
	pb.LinkService_Lane_FullMethodName: hosts,

	"/grpc.health.v1.Health/Check":                                   everyone,
	"/grpc.health.v1.Health/List":                                    everyone,
	"/grpc.health.v1.Health/Watch":                                   everyone,
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      callers,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": callers,
}

// authorize checks the peer's role against the table and records who it is.
func authorize(ctx context.Context) (context.Context, error) {
	remote, _ := peer.FromContext(ctx)
	cert := remote.AuthInfo.(credentials.TLSInfo).State.VerifiedChains[0][0]
	id, err := identity.FromCertificate(cert)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	// The handshake checked this too, but a connection can outlive a certificate.
	// The local ones are renewed in place, so their connections may.
	if (id.Role == identity.Agent || id.Name != identity.Local) && time.Now().After(cert.NotAfter) {
		return nil, status.Errorf(codes.Unauthenticated, "the certificate of %s has expired", id)
	}
	if method, _ := grpc.Method(ctx); !slices.Contains(permitted[method], id.Role) {
		return nil, status.Errorf(codes.PermissionDenied, "a certificate of the role %q may not call %s", id.Role, method)
	}
	caller := identity.Caller{ID: id}
	if slices.Contains(callers, id.Role) {
		if caller.AgentID, err = agentOf(id, metadata.ValueFromIncomingContext(ctx, AgentHeader)); err != nil {
			return nil, err
		}
	}
	return identity.WithCaller(ctx, caller), nil
}

func agentOf(id identity.ID, named []string) (string, error) {
	switch {
	case id.Role == identity.Agent && len(named) > 0 && named[0] != id.Name:
		return "", status.Errorf(codes.PermissionDenied, "agent %q may not act as %.70q", id.Name, named[0])
	case id.Role == identity.Agent:
		return id.Name, nil
	case len(named) == 0:
		return identity.DefaultName, nil
	}
	name, err := identity.ParseName(named[0])
	if err != nil {
		return "", Invalid("agent: %v", err)
	}
	return name, nil
}
