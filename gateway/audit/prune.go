package audit

import (
	"context"
	"fmt"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

const (
	// pruneEvery keeps the entries about pruning few.
	pruneEvery = time.Hour
	pruneBatch = 200
	// receiptLifetime is how long an approver may be down between a delivery and hearing that it arrived.
	receiptLifetime = 90 * 24 * time.Hour
)

// pruner remembers when retention last had its turn.
type pruner struct{ last time.Time }

func (p *pruner) pruneIfDue(ctx context.Context, l *Log, retention func() time.Duration) error {
	keep, now := retention(), time.Now()
	if now.Sub(p.last) < min(pruneEvery, keep) {
		return nil
	}
	err := l.prune(ctx, now.Add(-keep))
	if err == nil {
		p.last = now
		_, err = l.db.Write(store.SQL(`DELETE FROM audit_receipts WHERE at < $1`, now.Add(-receiptLifetime).UnixMilli()))
	}
	return err
}

// prune removes the oldest entries, up to a time. It goes by times that are signed, so that
// nobody can have it remove a newer entry by changing the database.
func (l *Log) prune(ctx context.Context, before time.Time) error {
	for announced := false; ; {
		var cut link
		var news bool
		err := l.walk(ctx, 0, pruneBatch, func(r row) bool {
			entry := l.open(r)
			if entry == nil || entry.Seq != r.seq {
				return true
			} else if r.at >= before.UnixMilli() {
				return false
			}
			cut, news = r.link, news || entry.Kind != pb.AuditKind_AUDIT_KIND_LOG_PRUNED
			return true
		})
		if err != nil || cut.seq == 0 {
			return err
		}
		writes := []store.Statement{l.moveEnd(startEnd, cut), store.SQL(`DELETE FROM audit WHERE seq <= $1`, cut.seq)}
		if news && !announced {
			detail := fmt.Sprintf("removed the entries from before %s (limits.auditRetentionSeconds)", before.UTC().Format(time.RFC3339))
			writes, announced = append(writes, l.Entry(&pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_LOG_PRUNED, Detail: detail})), true
		}
		if _, err := l.db.Write(writes...); err != nil {
			return err
		}
	}
}
