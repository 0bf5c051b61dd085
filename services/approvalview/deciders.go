package approvalview

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// The surfaces on which no signed-in person decides.
const (
	Reviewer = "reviewer"
	Device   = "device"
)

// Needed returns how many different people must allow a request.
func Needed(subject *pb.Subject) int { return max(1, int(subject.GetApprovers())) }

// OwnerOnly ends the reason of a request that only the device's owner can allow.
const OwnerOnly = "; only the device's owner can allow it, with `reins companion` there"

// Reason tells a caller why its command waits, and for whom.
func Reason(subject *pb.Subject) string {
	switch reason := subject.Judgement.GetReason(); {
	case subject.DeviceOnly:
		return reason + OwnerOnly
	case Needed(subject) > 1:
		return fmt.Sprintf("%s; %d different people must allow it", reason, Needed(subject))
	default:
		return reason
	}
}

// RequestedBy names the person whom a request comes from, or returns "".
func RequestedBy(requester *pb.Requester) string {
	var names []string
	if sender := requester.GetSender(); sender != "" && requester.Channel != "" {
		names = append(names, sender+" on "+requester.Channel)
	} else if sender != "" {
		names = append(names, sender)
	}
	if login := requester.GetLogin(); login != "" {
		names = append(names, login)
	}
	return strings.Join(names, ", through ")
}

func voters(votes []*pb.Vote) (names []string) {
	for _, vote := range votes {
		names = append(names, vote.Name)
	}
	return names
}

// Tally words the allows so far, such as "1 of 2, by ann".
func Tally(approval *pb.Approval) string {
	tally := fmt.Sprintf("%d of %d", len(approval.Votes), Needed(approval.Subject))
	if len(approval.Votes) > 0 {
		tally += ", by " + strings.Join(voters(approval.Votes), " and ")
	}
	return tally
}

// Note is a labelled fact about who decides. Its text is others' words: pass it through Visible, and escape it.
type Note struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Notes returns what every surface shows about who decides a request. An ordinary one has none.
func Notes(approval *pb.Approval) []Note {
	when := func(applies bool, label, text string) Note {
		if !applies {
			return Note{}
		}
		return Note{label, text}
	}
	requester := RequestedBy(approval.Requester)
	return slices.DeleteFunc([]Note{
		when(requester != "", "asked by", requester+", who can't allow it"),
		when(Needed(approval.Subject) > 1, "approvals", Tally(approval)),
		when(approval.ApproverGroup != "", "group", "only members of "+approval.ApproverGroup+" can allow it"),
		// The device's own copy, which has no expiry, need not say so.
		when(approval.Subject.GetDeviceOnly() && approval.Resolution == nil && approval.ExpiresAt != nil, "device", "waiting on "+approval.Subject.GetHost()+": only its owner can allow it, there"),
		when(approval.WithReviewer, "reviewer", "still reviewing, but you may decide"),
		when(approval.ReviewerNote != "", "reviewer", approval.ReviewerNote),
	}, func(note Note) bool { return note == Note{} })
}

// Standing completes the sentence "the request ..." for one that may still be pending, and says who decided.
func Standing(approval *pb.Approval) string {
	resolution := approval.Resolution
	if resolution == nil {
		return "is still pending, with approvals " + Tally(approval)
	}
	by := resolution.DecidedBy
	if len(resolution.Votes) > 0 {
		by = strings.Join(voters(resolution.Votes), " and ")
	}
	if by == "" {
		return Outcome(resolution)
	}
	return Outcome(resolution) + " (by " + by + ")"
}

const maxReason = 2000

// CheckAnswer refuses what nobody can answer to a request, and fills in the default scope.
func CheckAnswer(resolution *pb.Resolution, subject *pb.Subject) error {
	always := resolution.Decision == pb.Decision_DECISION_ALLOW_ALWAYS
	switch {
	case !always && resolution.Decision != pb.Decision_DECISION_ALLOW_ONCE && resolution.Decision != pb.Decision_DECISION_DENY:
		return rpc.Invalid("the decision must be allow-once, allow-always or deny")
	case len(resolution.Reason) > maxReason:
		return rpc.Invalid("the reason is longer than %d bytes", maxReason)
	case !always && (resolution.Scope != pb.Scope_SCOPE_UNSPECIFIED || resolution.Duration != nil):
		return rpc.Invalid("a scope and a duration go only with allow-always")
	case resolution.Duration != nil && resolution.Duration.AsDuration() <= 0:
		return rpc.Invalid("the duration must be above zero")
	case !always:
		return nil
	}
	resolution.Scope = max(resolution.Scope, pb.Scope_SCOPE_EXACT)
	_, err := OfferFor(subject, resolution.Scope)
	return err
}
