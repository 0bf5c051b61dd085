// Package trail is the approver's outbox for the gateway's audit log. An entry
// stays in the approver's database until the gateway has it on disk, and the
// gateway takes each only once.
package trail

import (
	"context"
	"database/sql"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/store"
)

const (
	deliveryDelay    = 10 * time.Millisecond
	deliveryPatience = 30 * time.Second
	deliveryBatch    = 200
	// maxRefusals bounds those that wait for a gateway that is away.
	maxRefusals = 10000
)

// Trail implements TrailService.
type Trail struct {
	db       *store.DB
	gateway  pb.AuditServiceClient
	log      hclog.Logger
	pump     auditentry.Pump
	refusals *auditentry.Refusals
}

// New returns a trail that delivers to gateway, a connection with the approver's certificate, while Run runs.
func New(db *store.DB, gateway grpc.ClientConnInterface, log hclog.Logger) *Trail {
	t := &Trail{db: db, gateway: pb.NewAuditServiceClient(gateway), log: log, pump: auditentry.NewPump()}
	t.refusals = auditentry.NewRefusals(t.writeRefusal)
	return t
}

// Entry returns a statement to commit together with what the entry tells of.
func (t *Trail) Entry(entry *pb.AuditEntry) store.Statement {
	t.pump.Wake()
	return store.SQL(`INSERT INTO trail (id, refusal, entry) VALUES ($1, FALSE, $2)`, auditentry.Stamp(entry), store.Message(entry))
}

// Decided is Entry for a request's resolution. The approval must still have its env values, so that
// they can be masked. With a nil by, the actor is the resolution's decided_by.
func (t *Trail) Decided(asked *pb.Approval, resolution *pb.Resolution, by *pb.Actor) store.Statement {
	return t.Entry(about(pb.AuditKind_AUDIT_KIND_APPROVAL_DECIDED, asked, resolution, by))
}

// Noted is Decided for an answer that leaves the request pending, such as the first of two approvals.
func (t *Trail) Noted(asked *pb.Approval, answer *pb.Resolution, by *pb.Actor) store.Statement {
	return t.Entry(about(pb.AuditKind_AUDIT_KIND_APPROVAL_NOTED, asked, answer, by))
}

func about(kind pb.AuditKind, asked *pb.Approval, resolution *pb.Resolution, by *pb.Actor) *pb.AuditEntry {
	subject, resolution := asked.Subject, proto.CloneOf(resolution)
	if by == nil && resolution.DecidedBy != "" {
		by = &pb.Actor{Id: resolution.DecidedBy}
	}
	resolution.Reason = redact.Of(subject).Mask(resolution.Reason)
	// The gateway adds the command, since it knows more of its secrets.
	return &pb.AuditEntry{
		Kind: kind, Time: resolution.DecidedAt, Actor: by, AgentId: subject.AgentId, SessionKey: asked.SessionKey, RunId: subject.RunId,
		ApprovalId: asked.Id, Host: subject.Host, Resolution: resolution,
	}
}

// Refused notes that someone was refused access to target: a path, a request's id or a channel. It is safe to call
// for every stranger's request, since texts are cut short and a flood is only counted. Pass no credential.
func (t *Trail) Refused(who *pb.Actor, target, why string) { t.refusals.Note(who, target, why) }

func (t *Trail) writeRefusal(entry *pb.AuditEntry) {
	_, err := t.db.Write(store.SQL(`INSERT INTO trail (id, refusal, entry) SELECT $1, TRUE, $2 WHERE (SELECT COUNT(*) FROM trail WHERE refusal) < $3`,
		auditentry.Stamp(entry), store.Message(entry), maxRefusals))
	if err != nil {
		t.log.Error("could not store a refusal", "error", err)
	}
	t.pump.Wake()
}

// Run delivers entries until ctx ends.
func (t *Trail) Run(ctx context.Context) {
	defer t.refusals.Flush()
	t.pump.Run(ctx, deliveryDelay, t.deliver, func(err error) { t.log.Warn("audit entries wait for the gateway", "error", err) })
}

// FlushTrail delivers now.
func (t *Trail) FlushTrail(ctx context.Context, _ *pb.FlushTrailRequest) (*pb.FlushTrailResponse, error) {
	t.refusals.Flush()
	return &pb.FlushTrailResponse{}, t.deliver(ctx)
}

func (t *Trail) deliver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryPatience)
	defer cancel()
	for {
		items, err := t.db.Query(ctx, store.SQL(`SELECT id, entry FROM trail ORDER BY id LIMIT $1`, deliveryBatch), scanItem)
		if err != nil || len(items) == 0 {
			return err
		}
		if _, err := t.gateway.DeliverEntries(ctx, &pb.DeliverEntriesRequest{Items: items}, grpc.WaitForReady(true)); err != nil {
			return err
		}
		var deletions []store.Statement
		for _, item := range items {
			deletions = append(deletions, store.SQL(`DELETE FROM trail WHERE id = $1`, item.Id))
		}
		if _, err := t.db.Write(deletions...); err != nil {
			return err
		}
	}
}

func scanItem(rows *sql.Rows) (*pb.DeliverEntriesRequest_Item, error) {
	item := &pb.DeliverEntriesRequest_Item{Entry: &pb.AuditEntry{}}
	var entry []byte
	if err := rows.Scan(&item.Id, &entry); err != nil {
		return nil, err
	}
	return item, proto.Unmarshal(entry, item.Entry)
}
