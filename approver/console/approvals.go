package console

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/approver/queue"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
)

// maxListedBytes is the size beyond which a list has a request only in brief.
const maxListedBytes = 64 << 10

// request is a request for approval as one person sees it.
type request struct {
	approvalview.Request
	approvalview.Marked
	Manner string              `json:"manner,omitempty"`
	Notes  []approvalview.Note `json:"notes,omitempty"`
	// Standing completes the sentence "the request ...".
	Standing    string `json:"standing"`
	CannotAllow string `json:"cannotAllow,omitempty"`
	// Escaped says that the command has invisible characters.
	Escaped bool `json:"escaped,omitempty"`
	// Partial says that this is not enough to decide by, and Withheld that its variables have no values.
	Partial  bool `json:"partial,omitempty"`
	Withheld bool `json:"withheld,omitempty"`
}

func (c call) decider() queue.Person {
	return queue.Person{Name: c.Name, Surface: queue.Console, Groups: c.Groups, Local: c.Name == identity.Local}
}

func (c call) requestOf(approval *pb.Approval) request {
	if c.Level < deciding {
		approval = withoutSecrets(approval)
	}
	subject, command := approval.Subject, string(approval.Subject.Command)
	shown := request{
		Request: approvalview.RequestOf(approval), Marked: approvalview.Mark(command, subject.Judgement), Manner: approvalview.Manner(subject),
		Notes: approvalview.Notes(approval), Standing: approvalview.Standing(approval), Withheld: c.Level < deciding || approval.Resolution != nil,
	}
	// A tab is escaped too, but is nothing to warn of.
	shown.Escaped = shown.Command != strings.ReplaceAll(command, "\t", `\t`)
	shown.Input = approvalview.Visible(shown.Input)
	if err := c.decider().KnownTo(c.Settings()).MayAllow(approval); err != nil {
		shown.CannotAllow = status.Convert(err).Message()
	}
	return shown
}

// withoutSecrets returns as much of a request as the history will show of its run.
func withoutSecrets(approval *pb.Approval) *pb.Approval {
	subject, brief := approval.Subject, queue.Brief(approval)
	secrets := redact.Of(subject)
	brief.Subject.Command, brief.Subject.WhyNoOffer = []byte(secrets.Mask(string(subject.Command))), ""
	brief.Subject.Judgement.Reason, brief.ReviewerNote = secrets.Mask(subject.Judgement.GetReason()), secrets.Mask(approval.ReviewerNote)
	brief.Subject.Cwd = []byte(secrets.Mask(string(subject.Cwd)))
	if brief.Resolution != nil {
		brief.Resolution.Reason = secrets.Mask(brief.Resolution.Reason)
	}
	// The values to mask are gone once it is resolved, and a patch is input.
	if approval.Resolution != nil && len(subject.Env) > 0 || subject.Tool != "exec" {
		brief.Subject.Command, brief.Subject.Judgement.Reason = []byte("(shown only to approvers)"), ""
		if brief.ReviewerNote = ""; brief.Resolution != nil {
			brief.Resolution.Reason = ""
		}
	}
	return brief
}

func (c call) listed(approval *pb.Approval) request {
	if proto.Size(approval) <= maxListedBytes {
		return c.requestOf(approval)
	}
	if c.Level < deciding {
		approval = withoutSecrets(approval)
	}
	shown := c.requestOf(queue.Brief(approval))
	shown.Partial, shown.Withheld = true, true
	return shown
}

func listRequests(_ context.Context, c call) ([]request, error) {
	return each(c.Queue.Pending(), c.listed), nil
}

func getRequest(ctx context.Context, c call) (request, error) {
	approval, err := c.Queue.Get(ctx, c.id())
	if err != nil {
		return request{}, err
	}
	return c.requestOf(approval), nil
}

func watchRequests(ctx context.Context, c call, to *events) error {
	start := struct {
		Pending int `json:"pending"`
	}{len(c.Queue.Pending())}
	if err := to.send("start", start); err != nil {
		return err
	}
	return c.Queue.Watch(ctx, func(approval *pb.Approval) (err error) {
		if approval, err = c.Queue.Get(ctx, approval.Id); err != nil {
			// Whatever went wrong, the inbox must connect again.
			return rpc.Unavailable("%v", err)
		}
		return to.send("request", c.listed(approval))
	})
}

type decision struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
	Scope    string `json:"scope"`
	// Seconds is how long the rule lasts. Zero is for good.
	Seconds int32 `json:"seconds"`
}

func decide(ctx context.Context, c call, asked decision) (request, error) {
	resolution := &pb.Resolution{Reason: strings.TrimSpace(asked.Reason)}
	var err error
	if resolution.Decision, err = enum[pb.Decision]("decision", asked.Decision, pb.Decision_value); err != nil {
		return request{}, err
	} else if resolution.Scope, err = enum[pb.Scope]("scope", asked.Scope, pb.Scope_value); err != nil {
		return request{}, err
	}
	if asked.Seconds != 0 {
		resolution.Duration = durationpb.New(time.Duration(asked.Seconds) * time.Second)
	}
	approval, err := c.Queue.DecideAs(ctx, c.decider(), c.id(), resolution)
	if err != nil {
		return request{}, err
	}
	return c.listed(approval), nil
}

// enum reads a value as users spell it, such as "allow-once" for DECISION_ALLOW_ONCE. No word is the zero value.
func enum[T ~int32](kind, word string, values map[string]int32) (T, error) {
	value := values[strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace(kind+" "+word))]
	if value == 0 && word != "" {
		return 0, rpc.Invalid("%.40q is no %s", word, kind)
	}
	return T(value), nil
}
