package registry

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// auditStartAfter spares a quick command a second entry. Until a run has one, its row stands
// for it: no row is finished or deleted without an entry in the same transaction.
const auditStartAfter = 250 * time.Millisecond

// entry describes the run as the given record has it. The caller holds the lock.
func (r *Run) entry(kind pb.AuditKind, record *pb.RunRecord) *pb.AuditEntry {
	return &pb.AuditEntry{
		Kind: kind, Actor: record.Actor, AgentId: record.AgentId, SessionKey: record.SessionKey, RunId: record.Id, ApprovalId: record.Approval.GetId(),
		Host: HostLabel(record), Command: record.Command, Cwd: r.secrets.Mask(record.Cwd), EnvNames: record.EnvNames,
		Ruling: record.Ruling, Resolution: record.Approval.GetResolution(),
	}
}

func (r *Run) endEntry(kind pb.AuditKind, record *pb.RunRecord, outcome *pb.Outcome) store.Statement {
	entry := r.entry(kind, record)
	if entry.Outcome = outcome; len(outcome.Warnings) > 0 || outcome.DenyReason != "" {
		entry.Outcome = proto.CloneOf(outcome)
		entry.Outcome.DenyReason = r.secrets.Mask(outcome.DenyReason)
		for i, warning := range outcome.Warnings {
			entry.Outcome.Warnings[i] = auditentry.Clip(r.secrets.Mask(warning), auditentry.MaxText)
		}
	}
	if outcome.Reason == pb.ExitReason_EXIT_REASON_DENIED {
		entry.Kind, entry.Detail = pb.AuditKind_AUDIT_KIND_RUN_REFUSED, entry.Outcome.DenyReason
	}
	return r.registry.audit.Entry(entry)
}

func (r *Run) refusalEntry(why string) store.Statement {
	entry := r.entry(pb.AuditKind_AUDIT_KIND_RUN_REFUSED, r.record)
	entry.Detail = auditentry.Clip(r.secrets.Mask(why), auditentry.MaxText)
	return r.registry.audit.Entry(entry)
}

// learn takes the verdict and the secrets from a question, which a host repeats to a gateway that has restarted. The caller holds the lock.
func (r *Run) learn(encoded []byte) {
	subject := &pb.Subject{}
	if proto.Unmarshal(encoded, subject) != nil {
		return // the broker refuses it
	}
	r.secrets = r.secrets.With(redact.Of(subject))
	r.amend(func(record *pb.RunRecord) {
		record.Ruling, record.Cwd = auditentry.RulingOf(subject.Judgement, r.secrets), rpc.Text(subject.Cwd)
	})
}

// judged keeps a host's ruling, unless the run has one. The caller holds the lock.
func (r *Run) judged(record *pb.RunRecord, ruling *pb.Ruling) {
	if record.Ruling != nil || ruling == nil {
		return
	}
	// A host is not relied on to have masked them.
	record.Ruling, ruling.Reason = ruling, r.secrets.Mask(ruling.Reason)
	for _, ground := range ruling.Grounds {
		ground.Rule = r.secrets.Mask(ground.Rule)
	}
}

// auditStartSoon has a run that goes on get its entry. The caller holds the lock.
func (r *Run) auditStartSoon() {
	r.unaudited = time.AfterFunc(auditStartAfter, func() { r.registry.spawn(r.auditStart) })
}

func (r *Run) auditStart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != running || r.record.StartAudited {
		return
	}
	entry := r.entry(pb.AuditKind_AUDIT_KIND_RUN_STARTED, r.record)
	entry.Time = r.record.StartedAt
	if err := r.store(func(record *pb.RunRecord) { record.StartAudited = true }, r.registry.audit.Entry(entry)); err != nil {
		r.logError("could not store a run's start, which its end will tell of", err)
	}
}

// AuditStarts gives each run that has started its entry now.
func (g *Registry) AuditStarts(context.Context) {
	for _, run := range g.Live() {
		run.auditStart()
	}
}

// CommandOf returns a run's command as it is stored, or "".
func (g *Registry) CommandOf(ctx context.Context, id string) string {
	if run, _ := g.Find(ctx, id); run != nil {
		return run.Record().Command
	}
	return ""
}
