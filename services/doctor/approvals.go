package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/identity"
)

func (e *exam) approvals(ctx context.Context) {
	if e.settings == nil || !e.servesLocally() {
		return
	}
	for _, problem := range e.status.Approver.problems {
		e.note(Problem, problem, "Check that target's token, address and network in reins.json. Meanwhile, answer with `reins approvals watch`.")
	}
	e.reviewers()
	if !e.status.Approver.Ready || e.status.Approver.Elsewhere {
		return
	}
	approver, err := client.LocalApprover(ctx, client.Options{Home: e.dir, NoStart: true})
	if err != nil {
		return
	}
	defer approver.Close()
	pending, err := approver.ListApprovals(ctx, &pb.ListApprovalsRequest{})
	people, peopleErr := approver.Roster().ListPeople(ctx, &pb.ListPeopleRequest{})
	if err != nil || peopleErr != nil {
		e.note(Problem, "the approver does not let this machine decide: "+status.Convert(cmp.Or(err, peopleErr)).Message(), "To have its certificates made again, "+e.restart()+".")
		return
	}
	// Anyone may turn up from a sign-in provider.
	if known, needed := e.deciders(people), e.approversNeeded(pending.Approvals); needed > known && e.settings.Approver.Console.OIDC == nil {
		e.note(Problem, fmt.Sprintf("a rule needs %d different people to allow a command, and only %d can decide", needed, known),
			"Add people with `reins pair --approver --name NAME`, or lower the rule's approvers.")
	}
	if len(pending.Approvals) > 0 {
		e.note(Warning, fmt.Sprintf("requests that wait for an answer: %d", len(pending.Approvals)), "Answer with `reins approvals watch` or `reins console`. A chat target in approvals.exec tells people of new ones.")
	}
	e.passed("none is waiting")
}

func (e *exam) reviewers() {
	for _, id := range e.agents() {
		exec := e.settings.Agent(id).Exec
		if !slices.ContainsFunc(exec.Policy.Levels, (*pb.Policy_Level).GetReviewer) || e.status.Approver.Elsewhere {
			continue
		} else if exec.Reviewer.Endpoint == "" {
			e.note(Warning, fmt.Sprintf("agent %s is in mode auto with no reviewer, so every miss waits for a person", id), "Set tools.exec.reviewer in reins.json, or use mode ask.")
		} else if _, err := exec.Reviewer.Key.Read(); err != nil && exec.Reviewer.Key.File != "" {
			e.note(Warning, fmt.Sprintf("the reviewer has no key, so every miss waits for a person: %v", err), "Put the key in that file.")
		}
	}
}

// deciders counts the people who can answer: the local operator, logins and chat accounts.
func (e *exam) deciders(people *pb.ListPeopleResponse) int {
	names := []string{identity.Local}
	for _, decider := range people.Deciders {
		if decider.JoinedAt != nil {
			names = append(names, decider.Name)
		}
	}
	for _, target := range e.settings.Chat.Targets {
		for _, approver := range target.Approvers {
			names = append(names, target.Bot.Channel+":"+approver.ID)
		}
	}
	distinct := map[string]bool{}
	for _, name := range names {
		distinct[strings.ToLower(slices.Min(e.settings.PersonCalled(name).Names))] = true
	}
	return len(distinct)
}

// approversNeeded returns the most that this host's rules, or a request from any host, ask for.
func (e *exam) approversNeeded(pending []*pb.Approval) (most int) {
	for _, approval := range pending {
		most = max(most, int(approval.Subject.GetApprovers()))
	}
	if e.rules == nil {
		return most
	}
	for _, agent := range e.rules.Agents {
		for _, rule := range agent.Asklist {
			if !rule.Expired(time.Now()) {
				most = max(most, rule.Approvers)
			}
		}
	}
	return most
}
