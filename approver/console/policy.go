package console

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/policyview"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
)

// hostPolicy has one agent's layers, and the rules of all.
type hostPolicy struct {
	policyview.Policy
	Node  string `json:"node"`
	Rules []rule `json:"rules"`
}

type rule struct {
	policyview.Rule
	// Revocable says that its host takes this from the gateway.
	Revocable bool `json:"revocable"`
}

// lists gives the file's list for each of policyview's words.
var lists = map[string]approvalsfile.List{
	"allow": approvalsfile.Allowlist, "preset": approvalsfile.Allowlist, "inactive": approvalsfile.Allowlist,
	"ask": approvalsfile.Asklist, "deny": approvalsfile.Denylist,
}

func showPolicy(ctx context.Context, c call) (hostPolicy, error) {
	ctx, agent, err := asAgent(ctx, c.query("agent"))
	if err != nil {
		return hostPolicy{}, err
	}
	node := c.query("node")
	own, err := c.admin().HostPolicy(ctx, &pb.HostPolicyRequest{Node: node})
	if err != nil {
		return hostPolicy{}, err
	}
	file, err := config.ParseApprovals(own.Policy.GetDocument())
	if err != nil {
		return hostPolicy{}, rpc.Conflict("%s: %v", config.ApprovalsFileName, err)
	}
	members, err := c.admin().ListMembers(ctx, &pb.ListMembersRequest{})
	optedIn := slices.ContainsFunc(members.GetNodes(), func(n *pb.Node) bool { return n.Member.Name == node && n.Member.Facts.GetRemotePolicy() })
	pooled := slices.ContainsFunc(members.GetNodes(), func(n *pb.Node) bool { return n.Member.Name == node && n.Member.Pod != nil })
	rules := each(policyview.RulesOf(file, slices.Sorted(maps.Keys(file.Agents))), func(r policyview.Rule) rule {
		r.Rule = redact.Text(r.Rule)
		return rule{r, optedIn || pooled && strings.HasPrefix(r.Reason, grant.ReasonPrefix) || node == "" && lists[r.List] == approvalsfile.Allowlist}
	})
	return hostPolicy{policyview.Of(agent, own.Policy.GetPolicy(), file), node, rules}, err
}

type revocation struct {
	Node  string `json:"node"`
	Agent string `json:"agent"`
	List  string `json:"list"`
	// Rule is an id, a pattern or a preset.
	Rule string `json:"rule"`
}

func revokeRule(ctx context.Context, c call, which revocation) (done, error) {
	list, known := lists[which.List]
	if !known || which.Agent == "" {
		return done{}, rpc.Invalid("give the rule's agent, and its list: allow, ask or deny")
	}
	edited, err := c.admin().HostPolicy(ctx, &pb.HostPolicyRequest{
		Node: which.Node, Edit: &pb.PolicyEdit{Agent: which.Agent, Change: &pb.PolicyEdit_Remove{Remove: which.Rule}, RemoveFrom: string(list)},
	})
	if err == nil && edited.Policy.GetChanged() == 0 {
		err = status.Error(codes.NotFound, "that rule is no longer there")
	}
	return done{}, err
}

type dryRun struct {
	Command string `json:"command"`
	Workdir string `json:"workdir"`
	Agent   string `json:"agent"`
	Node    string `json:"node"`
}

type verdict struct {
	approvalview.Judgement
	approvalview.Marked
}

func checkPolicy(ctx context.Context, c call, asked dryRun) (verdict, error) {
	ctx, _, err := asAgent(ctx, asked.Agent)
	if err != nil {
		return verdict{}, err
	}
	checked, err := c.admin().CheckPolicy(ctx, &pb.CheckPolicyRequest{Exec: &pb.ExecRequest{Command: asked.Command, Workdir: asked.Workdir, Node: asked.Node}})
	return verdict{approvalview.JudgementOf(checked.GetJudgement()), approvalview.Mark(asked.Command, checked.GetJudgement())}, err
}
