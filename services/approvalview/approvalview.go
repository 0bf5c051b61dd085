// Package approvalview words requests and verdicts for people, the same on every
// surface. What an agent wrote stays text: nothing in it is invisible. It is pure.
package approvalview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/shellquote"
)

// The names of the events.
const (
	Requested = "exec.approval.requested"
	Resolved  = "exec.approval.resolved"
)

// EventName names the event of a request that has this resolution, or none.
func EventName(resolution *pb.Resolution) string {
	if resolution == nil {
		return Requested
	}
	return Resolved
}

// Decision returns a decision as users spell it, such as "allow-once".
func Decision(decision pb.Decision) string { return runview.Word(decision.String(), "DECISION_") }

// Scope returns a scope as users spell it.
func Scope(scope pb.Scope) string { return runview.Word(scope.String(), "SCOPE_") }

// Verdict returns a verdict as users spell it.
func Verdict(verdict pb.Verdict) string { return runview.Word(verdict.String(), "VERDICT_") }

// Outcome completes the sentence "the request ...".
func Outcome(resolution *pb.Resolution) string {
	var what string
	switch resolution.GetDecision() {
	case pb.Decision_DECISION_ALLOW_ONCE:
		what = "was allowed once"
	case pb.Decision_DECISION_ALLOW_ALWAYS:
		// Only the host learns whether the command starts and the rule is stored.
		if what = "was answered with allow-always"; resolution.Duration != nil {
			what += " for " + runview.Duration(resolution.Duration.AsDuration())
		}
	case pb.Decision_DECISION_DENY:
		what = "was denied"
	case pb.Decision_DECISION_EXPIRED:
		return "expired"
	default:
		return "was withdrawn"
	}
	if resolution.Reason != "" {
		what += ": " + resolution.Reason
	}
	return what
}

// Caution returns what a person must know before choosing a scope, or "".
func Caution(scope pb.Scope) string {
	if scope == pb.Scope_SCOPE_PROGRAM {
		return "with any arguments, find, make, git, npm, go and the like can run any other program"
	}
	return ""
}

// OfferFor returns what allow-always would store, or an error that says why it can't.
func OfferFor(subject *pb.Subject, scope pb.Scope) (*pb.Offer, error) {
	var scopes []string
	for _, offer := range subject.Offers {
		if scopes = append(scopes, Scope(offer.Scope)); offer.Scope == scope {
			return offer, nil
		}
	}
	if len(scopes) == 0 {
		return nil, rpc.Conflict("allow-always is not possible here, so use allow-once: %s", subject.WhyNoOffer)
	}
	return nil, rpc.Conflict("the scope %s is not possible here: use %s", Scope(scope), strings.Join(scopes, " or "))
}

// Visible escapes each character that would be invisible, move the cursor or reorder the text. Newlines stay.
func Visible(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&shown, `\x%02x`, text[0])
		case char == '\n' || runview.IsVisible(char):
			shown.WriteRune(char)
		default:
			shown.WriteString(runview.OneLine(text[:size], 1))
		}
		text = text[size:]
	}
	return shown.String()
}

// form is a list of labelled values. Each further line of a value is marked, so that none can pass for a label.
type form struct{ strings.Builder }

func (f *form) add(label, value string) {
	for i, line := range strings.Split(Visible(value), "\n") {
		if i == 0 {
			fmt.Fprintf(f, "  %-11s%s\n", label, line)
		} else {
			fmt.Fprintf(f, "  %-9s| %s\n", "", line)
		}
	}
}

// Describe shows all that an approval would be bound to. What needs the approval comes last, nearest
// to a prompt, so that nothing can push it off the screen.
func Describe(approval *pb.Approval) string {
	subject := approval.Subject
	var f form
	// A device knows neither the expiry nor the conversation.
	if f.WriteString("Request " + approval.Id); approval.ExpiresAt != nil {
		fmt.Fprintf(&f, ", which expires in %s", time.Until(approval.ExpiresAt.AsTime()).Round(time.Second))
	}
	f.WriteString("\n")
	f.add("agent", strings.TrimSuffix(subject.AgentId+", in conversation "+approval.SessionKey, ", in conversation "))
	if f.add("host", subject.Host); subject.RunAs != "" {
		f.add("as user", subject.RunAs)
	}
	f.add("directory", string(subject.Cwd))
	for _, name := range slices.Sorted(maps.Keys(subject.Env)) {
		f.add("variable", name+"="+subject.Env[name])
	}
	if len(subject.Input) > 0 {
		f.add("input", string(subject.Input))
	}
	if subject.OpenStdin {
		f.add("stdin", "stays open: the agent can send it anything later")
	}
	if subject.Tool == "exec" {
		f.add("runs", manner(subject))
	}
	for _, binding := range subject.Bindings {
		if binding.Kind != "directory" || binding.Path != string(subject.Cwd) {
			f.add(binding.Kind, strings.TrimSuffix(binding.Path+"\n"+strings.TrimSuffix(binding.Preview, "\n"), "\n"))
		}
	}
	for _, offer := range subject.Offers {
		f.add("always", Scope(offer.Scope)+": "+strings.Join(offer.Rules, "\n"))
		if caution := Caution(offer.Scope); caution != "" {
			f.add("  caution", caution)
		}
	}
	var missed []*pb.Judgement_Segment
	whyNoOffer := subject.WhyNoOffer
	for _, segment := range subject.Judgement.GetSegments() {
		if segment.Verdict != pb.Verdict_VERDICT_ALLOW {
			missed, whyNoOffer = append(missed, segment), strings.TrimSuffix(whyNoOffer, ": "+segment.Reason)
		}
	}
	if len(subject.Offers) == 0 && subject.WhyNoOffer != "" {
		f.add("always", "not offered: "+whyNoOffer)
	}
	for _, segment := range subject.Judgement.GetSegments() {
		if segment.Verdict == pb.Verdict_VERDICT_ALLOW {
			f.addSegment(segment, "   ("+source(segment)+")")
		}
	}
	if subject.Tool == "exec" {
		f.add("command", string(subject.Command))
	} else {
		f.add("patch", string(subject.Command))
	}
	for _, note := range Notes(approval) {
		f.add(note.Label, note.Text)
	}
	f.addWarnings(subject.Judgement)
	if f.addMissed(missed); len(missed) == 0 {
		f.add("why", subject.Judgement.GetReason())
	}
	return f.String()
}

// addMissed gives each reason once, below the segments that it is for.
func (f *form) addMissed(missed []*pb.Judgement_Segment) {
	var reasons []string
	byReason := map[string][]*pb.Judgement_Segment{}
	for _, segment := range missed {
		why := source(segment)
		if byReason[why] == nil {
			reasons = append(reasons, why)
		}
		byReason[why] = append(byReason[why], segment)
	}
	for _, why := range reasons {
		for _, segment := range byReason[why] {
			f.addSegment(segment, "")
		}
		f.add("why", why)
	}
}

func manner(subject *pb.Subject) string {
	parts := []string{"with no time limit"}
	if subject.Timeout != nil {
		parts[0] = "for at most " + runview.Duration(subject.Timeout.AsDuration())
	}
	if subject.Background {
		parts = append(parts, "in the background")
	}
	if subject.Pty {
		parts = append(parts, "in a terminal")
	}
	return strings.Join(parts, ", ")
}

// source says what decided a segment.
func source(segment *pb.Judgement_Segment) string {
	return strings.Join(slices.DeleteFunc([]string{segment.Reason, segment.Rule, segment.Layer}, func(part string) bool { return part == "" }), "; ")
}

func (f *form) addSegment(segment *pb.Judgement_Segment, note string) {
	f.add(Verdict(segment.Verdict), commandLine(segment)+note)
	for _, e := range expansionsOf(segment) {
		if e.Now != "" {
			f.add("  now", e.Word+" → "+e.Now)
		}
	}
}

func (f *form) addWarnings(judgement *pb.Judgement) {
	for _, warning := range judgement.GetWarnings() {
		f.add("warning", warning)
	}
}

// commandLine quotes the literal words, and leaves those that the shell expands as they were written.
func commandLine(segment *pb.Judgement_Segment) string {
	if len(segment.Argv) == 0 {
		return segment.Text
	}
	words := append([]string{cmp.Or(segment.Executable, segment.Argv[0])}, segment.Argv[1:]...)
	for i := range words {
		words[i] = shellquote.Join(words[i : i+1])
	}
	for _, e := range expansionsOf(segment) {
		words[e.Index] = e.Word
	}
	return strings.Join(words, " ")
}

// Explain shows a dry run's verdict.
func Explain(judgement *pb.Judgement) string {
	var f form
	f.WriteString(strings.TrimSuffix(Verdict(judgement.Verdict)+": "+runview.OneLine(judgement.Reason, 2000), ": ") + "\n")
	for _, segment := range judgement.GetSegments() {
		f.addSegment(segment, "   ("+source(segment)+")")
	}
	if judgement.Approvers > 1 {
		f.add("needs", fmt.Sprintf("%d different approvers", judgement.Approvers))
	}
	f.addWarnings(judgement)
	return f.String()
}
