package approvalview

import (
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Segment is a part of a command in JSON.
type Segment struct {
	Text       string      `json:"text"`
	Argv       []string    `json:"argv"`
	Executable string      `json:"executable,omitempty"`
	Verdict    string      `json:"verdict"`
	Rule       string      `json:"rule"`
	Layer      string      `json:"layer"`
	Reason     string      `json:"reason,omitempty"`
	Expansions []Expansion `json:"expansions,omitempty"`
}

// Expansion is a word of a segment's argv that the shell expands.
type Expansion struct {
	Index int    `json:"index"`
	Word  string `json:"word"`
	Now   string `json:"now,omitempty"`
}

func expansionsOf(segment *pb.Judgement_Segment) (all []Expansion) {
	for _, e := range segment.Expansions {
		if i := int(e.Index); i > 0 && i < len(segment.Argv) {
			all = append(all, Expansion{i, segment.Argv[i], e.Now})
		}
	}
	return all
}

// Judgement is a verdict in JSON.
type Judgement struct {
	Verdict   string    `json:"verdict"`
	Reason    string    `json:"reason,omitempty"`
	Segments  []Segment `json:"segments"`
	Warnings  []string  `json:"warnings,omitempty"`
	Approvers int32     `json:"approvers,omitempty"`
}

// JudgementOf returns a verdict with its explanation.
func JudgementOf(judgement *pb.Judgement) Judgement {
	shown := Judgement{Verdict(judgement.GetVerdict()), judgement.GetReason(), []Segment{}, judgement.GetWarnings(), judgement.GetApprovers()}
	for _, s := range judgement.GetSegments() {
		shown.Segments = append(shown.Segments, Segment{s.Text, append([]string{}, s.Argv...), s.Executable, Verdict(s.Verdict), s.Rule, s.Layer, s.Reason, expansionsOf(s)})
	}
	return shown
}

// File is a file that an approval is bound to.
type File struct {
	Kind    string `json:"kind"`
	Path    string `json:"path"`
	Preview string `json:"preview,omitempty"`
}

// Offer is what allow-always would store.
type Offer struct {
	Scope   string   `json:"scope"`
	Rules   []string `json:"rules"`
	Caution string   `json:"caution,omitempty"`
}

// Request is a request for approval in JSON.
type Request struct {
	ID         string            `json:"id"`
	RunID      string            `json:"runId"`
	AgentID    string            `json:"agentId"`
	SessionKey string            `json:"sessionKey"`
	Host       string            `json:"host"`
	RunAs      string            `json:"runAs,omitempty"`
	Tool       string            `json:"tool"`
	Command    string            `json:"command"`
	Cwd        string            `json:"cwd"`
	Env        map[string]string `json:"env,omitempty"`
	Input      string            `json:"input,omitempty"`
	StdinOpen  bool              `json:"stdinOpen"`
	Judgement
	Files      []File  `json:"files,omitempty"`
	Offers     []Offer `json:"offers,omitempty"`
	WhyNoOffer string  `json:"whyNoOffer,omitempty"`
	CreatedAt  string  `json:"createdAt"`
	ExpiresAt  string  `json:"expiresAt"`
	Deciders
	Decided
}

// Deciders says in JSON who may decide a request, and who has allowed it so far.
type Deciders struct {
	ApprovalsNeeded int      `json:"approvalsNeeded"`
	AllowedBy       []string `json:"allowedBy,omitempty"`
	RequestedBy     string   `json:"requestedBy,omitempty"`
	ApproverGroup   string   `json:"approverGroup,omitempty"`
	WithReviewer    bool     `json:"withReviewer,omitempty"`
	ReviewerNote    string   `json:"reviewerNote,omitempty"`
	DeviceOnly      bool     `json:"deviceOnly,omitempty"`
}

// Decided is a resolution in JSON.
type Decided struct {
	Decision       string `json:"decision,omitempty"`
	DecisionReason string `json:"decisionReason,omitempty"`
	DecidedBy      string `json:"decidedBy,omitempty"`
	DecidedVia     string `json:"decidedVia,omitempty"`
}

func decidedOf(resolution *pb.Resolution) Decided {
	if resolution == nil {
		return Decided{}
	}
	return Decided{Decision(resolution.Decision), resolution.Reason, resolution.DecidedBy, resolution.Surface}
}

// RequestOf returns a request. Its command has invisible characters escaped, as everywhere a person may see it.
func RequestOf(approval *pb.Approval) Request {
	s := approval.Subject
	shown := Request{
		ID: approval.Id, RunID: s.RunId, AgentID: s.AgentId, SessionKey: approval.SessionKey, Host: s.Host, RunAs: s.RunAs, Tool: s.Tool,
		Command: Visible(string(s.Command)), Cwd: Visible(string(s.Cwd)), Env: s.Env, Input: string(s.Input), StdinOpen: s.OpenStdin,
		Judgement: JudgementOf(s.Judgement), WhyNoOffer: s.WhyNoOffer, Decided: decidedOf(approval.Resolution),
		CreatedAt: approval.CreatedAt.AsTime().Format(time.RFC3339), ExpiresAt: approval.ExpiresAt.AsTime().Format(time.RFC3339),
		Deciders: Deciders{
			Needed(s), voters(approval.Votes), RequestedBy(approval.Requester), approval.ApproverGroup, approval.WithReviewer, approval.ReviewerNote, s.DeviceOnly,
		},
	}
	for _, binding := range s.Bindings {
		shown.Files = append(shown.Files, File{binding.Kind, binding.Path, binding.Preview})
	}
	for _, offer := range s.Offers {
		shown.Offers = append(shown.Offers, Offer{Scope(offer.Scope), offer.Rules, Caution(offer.Scope)})
	}
	return shown
}

// Event is an approval's event as an agent gets it.
type Event struct {
	ApprovalID string `json:"approvalId"`
	RunID      string `json:"runId"`
	SessionKey string `json:"sessionKey"`
	Command    string `json:"command"`
	Reason     string `json:"reason"`
	Decided
}

// EventOf returns an event's data.
func EventOf(event *pb.ApprovalEvent) Event {
	run := event.Run
	return Event{run.ApprovalId, run.RunId, run.SessionKey, run.Command, run.ApprovalReason, decidedOf(event.Resolution)}
}
