package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/routing"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// mayRun refuses what no rule and no person could allow. The rest is judged on the host.
func (c call) mayRun(tool string) error {
	if c.agent.Restriction != "" {
		return rpc.Denied("reins.json sets %s, and this version can only enforce that by running nothing", c.agent.Restriction)
	}
	return c.mayUse(tool)
}

// Permit says whether a run that has waited for approval may still start, and adds today's settings to its answer.
// It keeps the answer's grant.
func (s *Service) Permit(record *pb.RunRecord, answer *pb.Answer) error {
	c, err := s.callOf(identity.Caller{AgentID: record.AgentId})
	if err != nil {
		return err
	}
	host, pool := config.Host(record.Host), s.Hosts.Members.Get(record.NodeId).GetPod().GetPool()
	if host == config.HostSandbox {
		pool = grant.Sandboxes
	}
	if pool != "" {
		if signed := answer.GetTicket().GetGrant(); signed != nil {
			if err := s.Grants.Keep(pool, signed); err != nil {
				answer.WhyNotGranted = rpc.Text(status.Convert(err).Message())
			}
		}
		answer.Grants = s.Grants.For(pool, record.AgentId)
	}
	set := s.Conversations.Get(conversations.Key{AgentID: record.AgentId, SessionKey: record.SessionKey})
	if answer.Policy, _, err = policyFor(c, host, set, &pb.ExecRequest{}); err == nil && host == config.HostSandbox {
		answer.Approvals, err = s.sandboxRules()
	} else {
		answer.RunAs = c.agent.Exec.RunAs
	}
	if by := record.Elevation; by != nil && err == nil {
		err = routing.MayElevate(c.agent, by.Channel, by.SenderId)
	}
	tool := ExecTool
	// That is all a patch's record has for a command. Whatever denies exec denies patches too.
	if record.Command == PatchTool {
		tool = PatchTool
	}
	return cmp.Or(err, c.mayRun(tool), s.mayStartOn(c, record.NodeId))
}

// levels is a security and an ask, either of which may be empty.
type levels struct {
	security config.Security
	ask      config.Ask
}

func parseLevels(security, ask string) (parsed levels, err error) {
	var askErr error
	parsed.security, err = parseOptional(security, config.ParseSecurity)
	parsed.ask, askErr = parseOptional(ask, config.ParseAsk)
	return parsed, cmp.Or(err, askErr)
}

func rank[T interface {
	~string
	Values() []string
}](level T) int {
	return slices.Index(level.Values(), string(level))
}

// tighten adds a layer, and warns of each of its values that is looser than what is in force.
func (l *levels) tighten(by levels) (warnings []string) {
	if rank(by.security) > rank(l.security) {
		l.security = by.security
	} else if by.security != "" && by.security != l.security {
		warnings = append(warnings, fmt.Sprintf("security %q was ignored: it can only tighten, and %q is in force", by.security, l.security))
	}
	if rank(by.ask) > rank(l.ask) {
		l.ask = by.ask
	} else if by.ask != "" && by.ask != l.ask {
		warnings = append(warnings, fmt.Sprintf("ask %q was ignored: it can only tighten, and %q is in force", by.ask, l.ask))
	}
	return warnings
}

// levelsOf returns what /exec has set for a turn. A call that names no turn may belong to any.
func levelsOf(set *pb.Conversation, turn string) levels {
	lasting := levels{config.Security(set.GetSecurity()), config.Ask(set.GetAsk())}
	if turn == "" || turn == set.GetRequestId() {
		lasting.tighten(levels{config.Security(set.GetTurnSecurity()), config.Ask(set.GetTurnAsk())})
	}
	return lasting
}

// policyFor returns the layers that the gateway knows: config, conversation and call.
func policyFor(c call, host config.Host, set *pb.Conversation, request *pb.ExecRequest) (*pb.Policy, []string, error) {
	asked, err := parseLevels(request.Security, request.Ask)
	if err != nil {
		return nil, nil, err
	}
	conversation := levelsOf(set, request.Envelope.GetRequestId())
	if conversation == (levels{}) && asked == (levels{}) {
		return c.basePolicy(host), nil, nil
	}
	inForce := levels{c.agent.Exec.Security, c.agent.Exec.Ask}
	inForce.tighten(conversation)
	quiet := inForce.ask == config.AskOff
	warnings := inForce.tighten(asked)
	policy := proto.CloneOf(c.basePolicy(host))
	if request.Envelope.GetChannel() != "" {
		// Whether it counts depends on the host's file too.
		if quiet && inForce.ask != config.AskOff {
			warnings = append(warnings, "ask from a channel is ignored unless exec-approvals.json turns asking on")
		}
		policy.ChannelAsk, asked.ask = string(asked.ask), ""
	}
	policy.Levels = append(policy.Levels,
		&pb.Policy_Level{Layer: "the conversation (/exec)", Security: string(conversation.security), Ask: string(conversation.ask), OnlyTightens: true},
		&pb.Policy_Level{Layer: "the call", Security: string(asked.security), Ask: string(asked.ask), OnlyTightens: true})
	return policy, warnings, nil
}

// PolicyOf returns what the gateway would tell a host to apply to the caller's commands in a conversation.
func (s *Service) PolicyOf(ctx context.Context, sessionKey string) (*pb.Policy, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	policy, _, err := policyFor(c, config.HostGateway, s.Conversations.Get(conversations.Key{AgentID: c.AgentID, SessionKey: cmp.Or(sessionKey, identity.DefaultName)}), &pb.ExecRequest{})
	if refusal := c.mayRun(ExecTool); refusal != nil {
		policy = &pb.Policy{Levels: []*pb.Policy_Level{{Layer: status.Convert(refusal).Message(), Security: string(config.SecurityDeny)}}}
	}
	return policy, err
}

// CheckPolicy judges a command as exec would, and runs nothing. It fails while a file is broken,
// since the verdict would be that of a version which is no longer there.
func (s *Service) CheckPolicy(ctx context.Context, check *pb.CheckPolicyRequest) (*pb.CheckPolicyResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	if stale := s.Settings.Stale(); stale != nil {
		return nil, rpc.Conflict("%s", rpc.Text(stale.Error()))
	}
	request := cmp.Or(check.Exec, &pb.ExecRequest{})
	command, err := checkRequest(c, request)
	if err != nil {
		return nil, err
	}
	draft, err := s.draft(ctx, c, request, command, door{})
	if refusal := status.Convert(err); refusal.Code() == codes.PermissionDenied {
		return &pb.CheckPolicyResponse{Judgement: &pb.Judgement{Verdict: pb.Verdict_VERDICT_DENY, Reason: refusal.Message()}}, nil
	} else if err != nil {
		return nil, err
	}
	reply, err := draft.Link.Host.Call(ctx, &pb.Call{Operation: &pb.Call_Check{Check: draft.Start}})
	return &pb.CheckPolicyResponse{Judgement: reply.GetJudgement()}, err
}
