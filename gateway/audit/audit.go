// Package audit is the gateway's audit log. An entry is committed together with
// what it tells of, and chained a moment later, so that no command waits for that.
// The package knows nothing about runs, tokens or members: their owners make the entries.
package audit

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// sealDelay lets entries share a transaction, and the approver's take their place in time among the gateway's.
const sealDelay = 200 * time.Millisecond

// Log implements AuditService. Several gateways may share its tables, given the same secret.
type Log struct {
	// CommandOf returns a run's command with its secrets masked, or "". It must be set before any call is served.
	CommandOf func(ctx context.Context, runID string) string

	db       *store.DB
	key      []byte
	log      hclog.Logger
	pump     auditentry.Pump
	refusals *auditentry.Refusals
	policies policies
	// sources write what they have been holding back.
	sources []func(context.Context)

	// sealing guards reached, the last entry that this process has sealed.
	sealing sync.Mutex
	reached int64
}

// New returns the log in db. The secret that keys its chain must be kept outside db.
func New(db *store.DB, secret []byte, log hclog.Logger) *Log {
	l := &Log{db: db, key: secret, log: log, pump: auditentry.NewPump()}
	l.key, l.refusals = l.sum("audit log"), auditentry.NewRefusals(func(entry *pb.AuditEntry) { l.Note(entry) })
	l.policies.unsaved, l.policies.editors = map[policyFile][]string{}, map[string]*pb.Actor{}
	return l
}

// BeforeReading adds sources that each reader first asks to write what they know. It must come before any call is served.
func (l *Log) BeforeReading(sources ...func(context.Context)) {
	l.sources = append(l.sources, sources...)
}

// sum is the keyed hash of parts, of which only the last may vary in length.
func (l *Log) sum(purpose string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, l.key)
	mac.Write(append([]byte(purpose), 0))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// maxIDBytes is far above the ids that Reins makes.
const maxIDBytes = 256

// Entry returns a statement to commit together with what the entry tells of.
func (l *Log) Entry(entry *pb.AuditEntry) store.Statement {
	id := auditentry.Stamp(entry)
	if ids := entry.RunId + entry.ApprovalId; len(ids) > maxIDBytes || strings.ContainsRune(ids, 0) {
		// PostgreSQL would refuse to index it, and no later entry could be chained.
		entry = &pb.AuditEntry{Time: entry.Time, Kind: entry.Kind, Detail: auditentry.Clip(rpc.Text(entry.String()), auditentry.MaxText)}
	}
	encoded, err := proto.Marshal(entry)
	if err != nil {
		// Only invalid text can cause this, and it must neither stop the change nor hide it.
		encoded, _ = proto.Marshal(&pb.AuditEntry{Time: entry.Time, Kind: entry.Kind, Detail: rpc.Text(entry.String())})
	}
	l.pump.Wake()
	return store.SQL(`INSERT INTO audit_pending (id, entry, mac) VALUES ($1, $2, $3)`, id, encoded, l.sum("pending", encoded))
}

// Write stores an entry of something that has no write of its own, and must not happen unrecorded.
func (l *Log) Write(entry *pb.AuditEntry) error {
	if _, err := l.db.WriteSynced(l.Entry(entry)); err != nil {
		return rpc.Unavailable("the gateway could not write to its audit log: %v", err)
	}
	return nil
}

// Note stores entries of what must happen even if that fails, such as a refusal or a stop.
func (l *Log) Note(entries ...*pb.AuditEntry) {
	if len(entries) == 0 {
		return
	}
	writes := make([]store.Statement, len(entries))
	for i, entry := range entries {
		writes[i] = l.Entry(entry)
	}
	if _, err := l.db.Write(writes...); err != nil {
		l.log.Error("could not store an audit entry", "kind", auditentry.Kind(entries[0].Kind), "error", err)
	}
}

// Refused notes that someone was refused access to target. A flood of these is only counted.
func (l *Log) Refused(who *pb.Actor, target, why string) { l.refusals.Note(who, target, why) }

// By returns the actor of a call that a door has authenticated.
func By(ctx context.Context) *pb.Actor { return ActorOf(identity.CallerFrom(ctx)) }

// ActorOf returns a caller as an actor.
func ActorOf(caller identity.Caller) *pb.Actor {
	const maxName = 512
	if caller.ID.Role == identity.Operator {
		// A login's certificate has only its id.
		caller.ID.Name = cmp.Or(caller.MemberName, caller.ID.Name)
	}
	return &pb.Actor{
		Id: caller.ID.String(), TokenId: caller.Token, LoginId: caller.Member,
		Channel: auditentry.Clip(caller.Channel, maxName), SenderId: auditentry.Clip(caller.Sender, maxName),
	}
}

// Terms words the limits of a credential. It never expires if expiry is nil.
func Terms(expiry *timestamppb.Timestamp, requireSandbox bool) string {
	terms := "with no expiry"
	if expiry != nil {
		terms = "until " + expiry.AsTime().Format(time.RFC3339)
	}
	if requireSandbox {
		terms += ", only in a sandbox"
	}
	return terms
}

// Run chains new entries and removes old ones until ctx ends.
func (l *Log) Run(ctx context.Context, retention func() time.Duration) {
	var pruning pruner
	l.pump.Run(ctx, sealDelay, func(ctx context.Context) error {
		return errors.Join(l.savePolicies(ctx), l.seal(ctx), pruning.pruneIfDue(ctx, l, retention))
	}, func(err error) { l.log.Error("could not maintain the audit log, retrying", "error", err) })
}

// Seal chains what is pending, as before a shutdown. What it can't is chained by the next gateway.
func (l *Log) Seal() {
	l.refusals.Flush()
	if err := l.seal(context.Background()); err != nil {
		l.log.Warn("could not chain the last audit entries", "error", err)
	}
}

// catchUp chains all that has happened so far.
func (l *Log) catchUp(ctx context.Context) error {
	var sources sync.WaitGroup
	for _, source := range l.sources {
		sources.Go(func() { source(ctx) })
	}
	l.refusals.Flush()
	sources.Wait()
	if err := l.seal(ctx); err != nil {
		return rpc.Unavailable("the gateway could not write to its audit log: %v", err)
	}
	return nil
}
