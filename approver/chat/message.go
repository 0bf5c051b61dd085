package chat

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/runview"
)

const (
	// maxWhole is more than any service shows, and spares the work of laying out a huge request.
	maxWhole = 32 << 10
	// maxHeadline is the longest one-line command that is also shown first, on its own.
	maxHeadline = 200
	// maxExcerpt and maxName keep a message that is not whole within every service's limit.
	maxExcerpt = 400
	maxName    = 80

	tooLong = "it is too long"
)

// Message is a request as a chat shows it. Only Blocks hold what others wrote.
type Message struct {
	// Request has ids, times and the resolution. Its other texts are not for showing.
	Request *pb.Approval
	Title   string
	// Blocks are to be shown literally. None is empty, or holds a secret or an invisible character.
	Blocks []string
	Note   string
	// Link leads to the console.
	Link    string
	Choices []Choice
}

// Choice is a button.
type Choice struct {
	Decision pb.Decision
	Label    string
	// Words are what pressing it says, as after /approve.
	Words string
}

// Length counts UTF-16 units, the strictest of the ways in which services measure text.
func Length(text string) (units int) {
	for _, char := range text {
		units += utf16.RuneLen(char)
	}
	return units
}

// Stage names what has happened to a request. Its message changes when this does.
func Stage(approval *pb.Approval) string {
	if approval.Resolution != nil {
		return "resolved"
	}
	return fmt.Sprint("pending", len(approval.Votes))
}

// excerpt returns the start of a text, with nothing invisible.
func excerpt(text string, chars int) string {
	line := []rune(runview.OneLine(text, chars))
	if len(line) > chars {
		return string(line[:chars]) + "..."
	}
	return string(line)
}

// summarize keeps what it takes to word a request's end. Its Env names the variables that hold a secret.
func summarize(approval *pb.Approval) *pb.Approval {
	subject := approval.Subject
	secrets := redact.Of(subject)
	names := map[string]string{}
	for name, value := range subject.Env {
		if secrets.Variable(name, value) != value {
			names[name] = ""
		}
	}
	return &pb.Approval{Id: approval.Id, CreatedAt: approval.CreatedAt, ExpiresAt: approval.ExpiresAt, Subject: &pb.Subject{
		RunId: subject.RunId, AgentId: subject.AgentId, Host: subject.Host, Env: names,
		Command: []byte(excerpt(secrets.Mask(string(subject.Command)), maxExcerpt)),
	}}
}

func origin(subject *pb.Subject) string {
	return fmt.Sprintf("agent %s, on %s", excerpt(subject.AgentId, maxName), excerpt(subject.Host, maxName))
}

// outcome is approvalview.Outcome in Reins's own words alone.
func outcome(resolution *pb.Resolution) string {
	return approvalview.Outcome(&pb.Resolution{Decision: resolution.Decision, Duration: resolution.Duration})
}

// ended words a resolved request.
func ended(summary *pb.Approval, resolution *pb.Resolution) Message {
	request := proto.CloneOf(summary)
	request.Resolution = resolution
	command, lines := string(summary.Subject.Command), []string{origin(summary.Subject)}
	var deciders []string
	for _, vote := range resolution.Votes {
		deciders = append(deciders, vote.Name+" ("+vote.Surface+")")
	}
	if deciders == nil && resolution.DecidedBy != "" {
		deciders = []string{resolution.DecidedBy + " (" + resolution.Surface + ")"}
	}
	if deciders != nil {
		lines = append(lines, "by "+excerpt(strings.Join(deciders, " and "), 2*maxName))
	}
	// A reason could quote a secret whose value is no longer known.
	if resolution.Reason != "" && len(summary.Subject.Env) == 0 && !strings.Contains(command, redact.Hidden) {
		lines = append(lines, "reason: "+excerpt(redact.Text(resolution.Reason), maxHeadline))
	}
	return Message{Request: request, Title: "Request " + summary.Id + " " + outcome(resolution), Blocks: []string{command + "\n\n" + strings.Join(lines, "\n")}}
}

// asking words a pending request. Unless it can show all of it, it offers only to deny, and withheld says why.
func asking(approval *pb.Approval, link string, fits func(Message) bool) (message Message, withheld string) {
	subject := approval.Subject
	choice := func(decision pb.Decision, label string) Choice {
		return Choice{decision, label, approval.Id + " " + approvalview.Decision(decision)}
	}
	deny := choice(pb.Decision_DECISION_DENY, "Deny")
	message = Message{
		Request: approval, Title: "Request " + approval.Id + " waits for approval", Link: link,
		Note: "It expires at " + approval.ExpiresAt.AsTime().UTC().Format("15:04 MST on 2 January") + ".",
	}
	whole := message
	if whole.Blocks, withheld = describe(approval); withheld == "" {
		if !subject.DeviceOnly {
			whole.Choices = []Choice{choice(pb.Decision_DECISION_ALLOW_ONCE, "Allow once")}
			if _, err := approvalview.OfferFor(subject, pb.Scope_SCOPE_EXACT); err == nil {
				whole.Choices = append(whole.Choices, choice(pb.Decision_DECISION_ALLOW_ALWAYS, "Allow always"))
			}
		}
		if whole.Choices = append(whole.Choices, deny); fits(whole) {
			return whole, ""
		}
		withheld = tooLong
	}
	text := string(summarize(approval).Subject.Command) + "\n\n" + origin(subject)
	if approvalview.Needed(subject) > 1 {
		text += "\napprovals " + excerpt(approvalview.Tally(approval), 2*maxName)
	}
	message.Blocks, message.Choices = []string{text}, []Choice{deny}
	message.Note = notWhole(approval, withheld) + " " + message.Note
	return message, withheld
}

func notWhole(approval *pb.Approval, withheld string) string {
	where := "Review it in the console, or with reins approvals show " + approval.Id
	if approval.Subject.DeviceOnly {
		where = "Only the device's owner can allow it, there"
	}
	return fmt.Sprintf("Here it can only be denied, since %s. %s.", withheld, where)
}

// opaque matches a token that is no path, option or code. Seeing it would tell a person nothing.
var opaque = regexp.MustCompile(`^\w[\w.-]{15,}=*$`)

// describe lays out all that an approval is bound to, or says why a chat can't be given that.
func describe(approval *pb.Approval) (blocks []string, withheld string) {
	if proto.Size(approval) > maxWhole {
		return nil, tooLong
	}
	approval = proto.CloneOf(approval)
	subject := approval.Subject
	texts := []string{string(subject.Command), string(subject.Input)}
	for _, file := range subject.Bindings {
		if file.Partial {
			return nil, "a script or local program that it runs can't be shown whole"
		}
		texts = append(texts, file.Preview)
	}
	secrets, hidden := redact.Of(subject), map[string]string{}
	uses := strings.ToUpper(strings.Join(slices.AppendSeq(slices.Clone(texts), maps.Values(subject.Env)), " "))
	for name, value := range subject.Env {
		if !environ.IsSecret(name, value) {
			continue
		} else if !opaque.MatchString(value) || strings.Contains(uses, strings.ToUpper(name)) {
			return nil, "what it does may depend on a secret variable's value"
		}
		hidden[name] = redact.Hidden
		delete(subject.Env, name)
	}
	// Buttons store only the exact rule.
	subject.Offers = slices.DeleteFunc(subject.Offers, func(offer *pb.Offer) bool { return offer.Scope != pb.Scope_SCOPE_EXACT })
	if slices.ContainsFunc(append(slices.AppendSeq(texts, maps.Values(subject.Env)), details(approval)), func(text string) bool { return secrets.Mask(text) != text }) {
		return nil, "it holds a secret"
	}
	maps.Copy(subject.Env, hidden)
	if command := approvalview.Visible(string(subject.Command)); Length(command) <= maxHeadline && strings.TrimSpace(command) != "" && !strings.Contains(command, "\n") {
		blocks = []string{command}
	}
	return append(blocks, details(approval)), ""
}

// details is the shared description without its heading, whose countdown would stand still.
func details(approval *pb.Approval) string {
	_, form, _ := strings.Cut(approvalview.Describe(approval), "\n")
	return strings.TrimSpace(strings.ReplaceAll(form, "\n  ", "\n"))
}
