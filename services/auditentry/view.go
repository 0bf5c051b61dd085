package auditentry

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/runview"
)

// ParseKinds reads a kind such as "run.ended", or a family such as "run".
func ParseKinds(text string) (kinds []pb.AuditKind, err error) {
	var names []string
	for kind := pb.AuditKind(1); int(kind) < len(pb.AuditKind_name); kind++ {
		if names = append(names, Kind(kind)); strings.HasPrefix(Kind(kind)+".", strings.ToLower(strings.TrimSpace(text))+".") {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		err = fmt.Errorf("there is no kind %.40q: use the part before a dot, or one of %s", text, strings.Join(names, ", "))
	}
	return kinds, err
}

// Who words an actor, which may be nil.
func Who(actor *pb.Actor) string {
	who := cmp.Or(actor.GetId(), actor.GetAddress())
	if via := strings.Trim(actor.GetChannel()+":"+actor.GetSenderId(), ":"); via != "" && via != who {
		who = strings.TrimPrefix(who+" via "+via, " via ")
	}
	return who
}

// Result words in a few words how an entry's run or request ended, or returns "".
func Result(entry *pb.AuditEntry) string {
	switch outcome := entry.Outcome; {
	case entry.Kind == pb.AuditKind_AUDIT_KIND_RUN_REFUSED:
		return ""
	case outcome.GetReason() == pb.ExitReason_EXIT_REASON_EXIT:
		return fmt.Sprint("exit ", outcome.ExitCode)
	case outcome != nil:
		return strings.TrimSpace(reason(outcome) + " " + outcome.Signal)
	case entry.Resolution.GetDecision() != pb.Decision_DECISION_UNSPECIFIED:
		return approvalview.Decision(entry.Resolution.Decision)
	}
	return ""
}

func reason(outcome *pb.Outcome) string {
	return runview.Word(outcome.GetReason().String(), "EXIT_REASON_")
}

// Why words the verdict on an entry's run, with who decided it if it had to ask.
func Why(entry *pb.AuditEntry) string {
	if entry.Ruling == nil {
		return entry.Resolution.GetReason()
	}
	var grounds []string
	for _, ground := range entry.Ruling.Grounds {
		grounds = append(grounds, strings.TrimPrefix(strings.TrimSuffix(ground.Rule+" in "+ground.Layer, " in "), " in "))
	}
	why := strings.TrimSuffix(approvalview.Verdict(entry.Ruling.Verdict)+": "+strings.Join(grounds, ", "), ": ")
	if resolution := entry.Resolution; resolution != nil {
		why += "; " + strings.TrimSuffix(approvalview.Decision(resolution.Decision)+" by "+resolution.DecidedBy, " by ")
	}
	return why
}

// Summary words all that an entry's kind, actor and ids don't say. Its text is not made visible.
func Summary(entry *pb.AuditEntry, commandChars int) string {
	command := entry.Command
	if short := fmt.Sprintf("%.*s", commandChars, command); len(short) < len(command) {
		command = short + "..."
	}
	parts := []string{Result(entry), entry.Target, command, entry.Detail, strings.Join(entry.Changes, "; ")}
	if why := Why(entry); why != "" && entry.Detail == "" {
		parts = append(parts, "("+why+")")
	}
	if entry.Omitted > 0 {
		parts = append(parts, fmt.Sprintf("(and %d refusals before it)", entry.Omitted))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
}

// Entry is an entry in JSON.
type Entry struct {
	Seq          int64     `json:"seq"`
	Time         time.Time `json:"time"`
	Kind         string    `json:"kind"`
	Actor        actor     `json:"actor,omitzero"`
	AgentID      string    `json:"agentId,omitzero"`
	SessionKey   string    `json:"sessionKey,omitzero"`
	RunID        string    `json:"runId,omitzero"`
	ApprovalID   string    `json:"approvalId,omitzero"`
	Host         string    `json:"host,omitzero"`
	Command      string    `json:"command,omitzero"`
	Cwd          string    `json:"cwd,omitzero"`
	EnvNames     []string  `json:"envNames,omitzero"`
	Verdict      string    `json:"verdict,omitzero"`
	Rules        []rule    `json:"rules,omitzero"`
	Reason       string    `json:"reason,omitzero"`
	Decision     string    `json:"decision,omitzero"`
	DecidedBy    string    `json:"decidedBy,omitzero"`
	Comment      string    `json:"decisionReason,omitzero"`
	Scope        string    `json:"scope,omitzero"`
	ForMs        int64     `json:"forMs,omitzero"`
	ExitReason   string    `json:"exitReason,omitzero"`
	ExitCode     *int32    `json:"exitCode,omitzero"`
	ExitSignal   string    `json:"exitSignal,omitzero"`
	DurationMs   int64     `json:"durationMs,omitzero"`
	TotalBytes   int64     `json:"totalBytes,omitzero"`
	Warnings     []string  `json:"warnings,omitzero"`
	Target       string    `json:"target,omitzero"`
	Detail       string    `json:"detail,omitzero"`
	Changes      []string  `json:"changes,omitzero"`
	Omitted      int64     `json:"omitted,omitzero"`
	PreviousHash string    `json:"previousHash"`
	Hash         string    `json:"hash"`
}

type actor struct {
	ID       string `json:"id,omitzero"`
	TokenID  string `json:"tokenId,omitzero"`
	LoginID  string `json:"loginId,omitzero"`
	Channel  string `json:"channel,omitzero"`
	SenderID string `json:"senderId,omitzero"`
	Address  string `json:"address,omitzero"`
}

type rule struct {
	Rule  string `json:"rule"`
	Layer string `json:"layer"`
}

// JSON returns an entry as `reins audit --json` prints it.
func JSON(entry *pb.AuditEntry) Entry {
	who, resolution, outcome := entry.Actor, entry.Resolution, entry.Outcome
	shown := Entry{
		Seq: entry.Seq, Time: entry.Time.AsTime(), Kind: Kind(entry.Kind), AgentID: entry.AgentId, SessionKey: entry.SessionKey,
		Actor: actor{who.GetId(), who.GetTokenId(), who.GetLoginId(), who.GetChannel(), who.GetSenderId(), who.GetAddress()},
		RunID: entry.RunId, ApprovalID: entry.ApprovalId, Host: entry.Host, Command: entry.Command, Cwd: entry.Cwd, EnvNames: entry.EnvNames,
		Reason: entry.Ruling.GetReason(), DecidedBy: resolution.GetDecidedBy(), Comment: resolution.GetReason(), ForMs: resolution.GetDuration().AsDuration().Milliseconds(),
		ExitSignal: outcome.GetSignal(), DurationMs: outcome.GetDuration().AsDuration().Milliseconds(), TotalBytes: outcome.GetTotalBytes(), Warnings: outcome.GetWarnings(),
		Target: entry.Target, Detail: entry.Detail, Changes: entry.Changes, Omitted: entry.Omitted,
		PreviousHash: hex.EncodeToString(entry.PreviousHash), Hash: hex.EncodeToString(entry.Hash),
	}
	if entry.Ruling != nil {
		shown.Verdict = approvalview.Verdict(entry.Ruling.Verdict)
	}
	for _, ground := range entry.Ruling.GetGrounds() {
		shown.Rules = append(shown.Rules, rule{ground.Rule, ground.Layer})
	}
	if resolution.GetDecision() != pb.Decision_DECISION_UNSPECIFIED {
		shown.Decision = approvalview.Decision(resolution.Decision)
	}
	if resolution.GetScope() != pb.Scope_SCOPE_UNSPECIFIED {
		shown.Scope = approvalview.Scope(resolution.Scope)
	}
	if outcome != nil {
		shown.ExitReason = reason(outcome)
	}
	if outcome.GetReason() == pb.ExitReason_EXIT_REASON_EXIT {
		shown.ExitCode = &outcome.ExitCode
	}
	if patch := outcome.GetPatch(); patch != nil {
		shown.Changes = strings.Split(strings.TrimSpace(runview.Changes(patch)), "\n")
	}
	return shown
}
