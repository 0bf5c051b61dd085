package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

// AgentHeader is the metadata key in which an operator names the agent that it acts as.
const AgentHeader = "reins-agent"

// anonymous is the role of a peer without a certificate.
const anonymous identity.Role = "anonymous"

var (
	operators = []identity.Role{identity.Operator}
	callers   = []identity.Role{identity.Agent, identity.Operator}
	gateways  = []identity.Role{identity.Gateway}
	deciders  = []identity.Role{identity.Decider}
	hosts     = []identity.Role{identity.Node, identity.Sandbox}
	everyone  = []identity.Role{identity.Gateway, identity.Approver, identity.Node, identity.Agent, identity.Operator}

	// Operators, and people of the console from a level up. gateway/people narrows what they may ask of AdminService.
	admins   = []identity.Role{identity.Operator, identity.ConsoleAdmin}
	stoppers = slices.Concat(admins, []identity.Role{identity.ConsoleApprover})
	viewers  = slices.Concat(stoppers, []identity.Role{identity.ConsoleViewer})
)

// permitted lists who may call each RPC. One that is missing is refused to all.
var permitted = map[string][]identity.Role{
	pb.ExecService_Exec_FullMethodName:          callers,
	pb.ExecService_ExecStream_FullMethodName:    callers,
	pb.ExecService_ConfirmOutput_FullMethodName: callers,
	pb.ExecService_Cancel_FullMethodName:        callers,
	pb.ExecService_ApplyPatch_FullMethodName:    callers,
	pb.ExecService_ListNodes_FullMethodName:     callers,
	pb.ToolService_Invoke_FullMethodName:        callers,
	pb.ToolService_ListTools_FullMethodName:     callers,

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

	pb.AdminService_Status_FullMethodName:                viewers,
	pb.AdminService_Directive_FullMethodName:             operators,
	pb.AdminService_CheckPolicy_FullMethodName:           viewers,
	pb.AdminService_ReadOpenClawApprovals_FullMethodName: operators,
	pb.AdminService_Invite_FullMethodName:                admins,
	pb.AdminService_CancelInvitation_FullMethodName:      admins,
	pb.AdminService_ListMembers_FullMethodName:           viewers,
	pb.AdminService_ChangeMember_FullMethodName:          admins,
	pb.AdminService_HostPolicy_FullMethodName:            viewers,
	pb.AdminService_CreateToken_FullMethodName:           operators,
	pb.AdminService_ListTokens_FullMethodName:            operators,
	pb.AdminService_RevokeToken_FullMethodName:           operators,
	pb.AdminService_IssueCertificate_FullMethodName:      operators,

	pb.ApprovalService_Submit_FullMethodName:              gateways,
	pb.ApprovalService_Await_FullMethodName:               gateways,
	pb.ApprovalService_Withdraw_FullMethodName:            gateways,
	pb.ApprovalService_RecordOwnerDecision_FullMethodName: gateways,
	pb.ApprovalService_ListApprovals_FullMethodName:       {identity.Gateway, identity.Decider},
	pb.ApprovalService_Decide_FullMethodName:              deciders,
	pb.ApprovalService_WatchApprovals_FullMethodName:      deciders,

	pb.AuditService_ListEntries_FullMethodName:    viewers,
	pb.AuditService_VerifyLog_FullMethodName:      viewers,
	pb.AuditService_DeliverEntries_FullMethodName: {identity.Approver},
	pb.TrailService_FlushTrail_FullMethodName:     gateways,

	pb.HistoryService_SearchRuns_FullMethodName:       viewers,
	pb.HistoryService_GetRun_FullMethodName:           viewers,
	pb.HistoryService_WatchOutput_FullMethodName:      viewers,
	pb.HistoryService_WatchScreen_FullMethodName:      viewers,
	pb.HistoryService_GetRecording_FullMethodName:     viewers,
	pb.HistoryService_StopRun_FullMethodName:          stoppers,
	pb.HistoryService_StopConversation_FullMethodName: stoppers,
	pb.HistoryService_StopAgent_FullMethodName:        stoppers,

	pb.PeopleService_OfferLink_FullMethodName:     {identity.Operator, identity.ConsoleApprover},
	pb.PeopleService_SignIn_FullMethodName:        {identity.Approver},
	pb.PeopleService_SignOut_FullMethodName:       {identity.ConsoleViewer, identity.ConsoleApprover, identity.ConsoleAdmin},
	pb.RosterService_InviteDecider_FullMethodName: deciders,
	pb.RosterService_ListPeople_FullMethodName:    deciders,
	pb.RosterService_RevokePerson_FullMethodName:  {identity.Decider, identity.Gateway},
	pb.ConsoleService_RegisterLink_FullMethodName: deciders,

	pb.ReplicaService_CheckStanding_FullMethodName: gateways,
	pb.ReplicaService_DescribeRun_FullMethodName:   gateways,
	pb.ReplicaService_StopOwnRun_FullMethodName:    gateways,

	pb.PairingService_Join_FullMethodName:  {anonymous},
	pb.PairingService_Renew_FullMethodName: {anonymous},

	pb.PodService_Enroll_FullMethodName: {anonymous},

	pb.WorkloadService_ExchangeToken_FullMethodName: {anonymous},
	pb.WorkloadService_LeavePool_FullMethodName:     {identity.Node},

	pb.LinkService_Link_FullMethodName: hosts,
	pb.LinkService_Lane_FullMethodName: hosts,

	pb.SandboxLinkService_Dial_FullMethodName:   {identity.Sandbox},
	pb.SandboxLinkService_Accept_FullMethodName: {identity.Sandbox},

	pb.SandboxService_ListSandboxes_FullMethodName: viewers,
	pb.SandboxService_Recreate_FullMethodName:      admins,
	pb.SandboxService_Trust_FullMethodName:         operators,
	pb.SandboxService_Explain_FullMethodName:       viewers,
	pb.SandboxService_Forward_FullMethodName:       operators,

	pb.ChatService_ChatStatus_FullMethodName: {identity.Operator, identity.Approver},

	"/grpc.health.v1.Health/Check":                                   slices.Concat(everyone, viewers),
	"/grpc.health.v1.Health/List":                                    everyone,
	"/grpc.health.v1.Health/Watch":                                   everyone,
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      callers,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": callers,
}

// issuing lists the RPCs that make credentials, which no member may call.
var issuing = []string{
	pb.AdminService_Invite_FullMethodName, pb.AdminService_CreateToken_FullMethodName, pb.AdminService_IssueCertificate_FullMethodName,
	pb.RosterService_InviteDecider_FullMethodName,
}

// ErrOutlivesLogin refuses a login what is in issuing.
var ErrOutlivesLogin = Denied("codes, tokens and certificates are made only on the gateway's machine, since they would outlive a revoked login")

// Admit says whether a member may still call, and returns a context that ends when it no longer may.
type Admit func(ctx context.Context, memberID string) (context.Context, error)

type memberNameKey struct{}

// WithMemberName is how an Admit tells what people call the member.
func WithMemberName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, memberNameKey{}, name)
}

// authorize checks the peer's role against the table and records who it is.
func (admit Admit) authorize(ctx context.Context) (context.Context, error) {
	method, _ := grpc.Method(ctx)
	cert := PeerCertificate(ctx)
	if cert == nil && slices.Contains(permitted[method], anonymous) {
		return ctx, nil
	} else if cert == nil {
		return nil, status.Error(codes.Unauthenticated, "this call needs a client certificate: see `reins cert issue`")
	}
	id, err := identity.FromCertificate(cert)
	switch member := identity.MemberOf(cert); {
	case err != nil:
		return nil, status.Error(codes.Unauthenticated, err.Error())
	case !slices.Contains(permitted[method], id.Role):
		return nil, status.Errorf(codes.PermissionDenied, "a certificate of the role %q may not call %s", id.Role, method)
	case member != "" && id.Role != identity.ConsoleAdmin && slices.Contains(issuing, method):
		return nil, ErrOutlivesLogin
	case member != "" && admit != nil:
		if ctx, err = admit(ctx, member); err != nil {
			return nil, err
		}
	// A connection can outlive its certificate. The local ones are renewed in place, so theirs may.
	case (id.Role == identity.Agent || id.Name != identity.Local) && time.Now().After(cert.NotAfter):
		return nil, status.Errorf(codes.Unauthenticated, "the certificate of %s has expired", id)
	}
	caller := identity.Caller{ID: id, Member: identity.MemberOf(cert), Confinement: identity.ConfinementOf(cert)}
	caller.MemberName, _ = ctx.Value(memberNameKey{}).(string)
	if slices.Contains(callers, id.Role) || id.Role.IsPerson() {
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
