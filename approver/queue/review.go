package queue

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/store"
)

const (
	// denialsForPerson is the denial in a row that goes to a person, so that no agent is left arguing with a model.
	denialsForPerson = 3
	maxNote          = 400 // characters
	// NotAsked begins the note on a request that the model never saw.
	NotAsked = "not asked, because "
)

// assign says who is to answer a new request, by the approver's own settings.
func assign(approval *pb.Approval, deciders config.Deciders) {
	approval.ApproverGroup = deciders.ApproverGroup
	switch subject := approval.Subject; {
	case subject.DeviceOnly:
		approval.ApproverGroup = ""
	case subject.WhyNotReviewable != "":
		approval.ReviewerNote = runview.OneLine(NotAsked+subject.WhyNotReviewable, maxNote)
	case !subject.Reviewable || approvalview.Needed(subject) > 1:
	case deciders.ApproverGroup != "":
		approval.ReviewerNote = NotAsked + "tools.exec.approverGroup is set"
	case deciders.Reviewer.Endpoint == "":
		approval.ReviewerNote = NotAsked + "tools.exec.reviewer.endpoint is not set"
	default:
		approval.WithReviewer = true
	}
}

// Review is the reviewer's answer. It has no way to say "always".
type Review struct {
	// Verdict is allow once, deny, or else ask a person.
	Verdict pb.Verdict
	Reason  string
	Model   string
}

// Reviewed applies a review to a request that is still with the reviewer.
func (q *Queue) Reviewed(ctx context.Context, id string, review Review) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, err := q.find(ctx, id)
	if err != nil {
		return err
	} else if !waiting.approval.WithReviewer {
		return rpc.Conflict("request %s is for a person to decide", id)
	}
	note := runview.OneLine(review.Reason, maxNote)
	resolution := &pb.Resolution{DecidedBy: strings.TrimSpace("reviewer " + review.Model), Surface: Reviewer, DecidedAt: timestamppb.Now()}
	by := &pb.Actor{Id: resolution.DecidedBy, Channel: Reviewer}
	switch review.Verdict {
	case pb.Verdict_VERDICT_ALLOW:
		resolution.Decision, resolution.Reason = pb.Decision_DECISION_ALLOW_ONCE, note
	case pb.Verdict_VERDICT_DENY:
		earlier, err := q.DB.Query(ctx, store.SQL(`SELECT in_a_row FROM reviewer_denials WHERE agent_id = $1`, waiting.approval.Subject.AgentId), store.Value[int])
		if err != nil {
			return unstored(err)
		}
		if len(earlier) > 0 && earlier[0]+1 >= denialsForPerson {
			note = fmt.Sprintf("it would deny this agent %d or more times in a row: %s", denialsForPerson, note)
		} else {
			resolution.Decision, resolution.Reason = pb.Decision_DECISION_DENY, "the reviewer says: "+note
		}
	}
	noted := proto.CloneOf(waiting.approval)
	noted.WithReviewer, noted.ReviewerNote = false, note
	if resolution.Decision == pb.Decision_DECISION_UNSPECIFIED {
		resolution.Reason = note
		return q.change(waiting, noted, q.Trail.Noted(noted, resolution, by))
	}
	_, err = q.resolve(&request{noted, waiting.resolved, waiting.trace}, resolution, by)
	return err
}

// countDenials keeps the number of the reviewer's denials of an agent since any other decision on its requests.
func countDenials(resolved *pb.Approval) []store.Statement {
	agent, resolution := resolved.Subject.AgentId, resolved.Resolution
	switch {
	case resolution.Surface == Reviewer && resolution.Decision == pb.Decision_DECISION_DENY:
		return []store.Statement{store.SQL(`INSERT INTO reviewer_denials (agent_id, in_a_row) VALUES ($1, 1)
			ON CONFLICT (agent_id) DO UPDATE SET in_a_row = reviewer_denials.in_a_row + 1`, agent)}
	case resolution.Surface != "":
		return []store.Statement{store.SQL(`DELETE FROM reviewer_denials WHERE agent_id = $1`, agent)}
	}
	return nil
}
