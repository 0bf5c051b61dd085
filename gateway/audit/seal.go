package audit

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// A batch is small, since commands wait behind its write.
const (
	batchEntries = 64
	batchBytes   = 4 << 20
)

// seal chains the entries that are pending now.
func (l *Log) seal(ctx context.Context) error {
	l.sealing.Lock()
	defer l.sealing.Unlock()
	for {
		more, err := l.sealBatch(ctx)
		if !errors.Is(err, errHeadMoved) && (err != nil || !more) {
			return err
		}
	}
}

// sealBatch reads the head before the entries. So if another gateway chains any of them, it takes
// the next seq too, and this write fails as a whole.
func (l *Log) sealBatch(ctx context.Context) (more bool, err error) {
	head, err := l.readEnd(ctx, headEnd)
	if err != nil {
		return false, err
	}
	last := head.link
	var entries []*pb.AuditEntry
	if head.forged || head.lastRow > head.seq || l.reached > head.seq {
		// Going on in silence would sign what was done.
		last.seq = max(head.seq, head.lastRow, l.reached)
		entries = append(entries, damage("the record of the newest entry was changed, removed or made with another key, so entries may be missing before this one"))
	}
	var writes []store.Statement
	size := 0
	err = l.db.Each(ctx, store.SQL(`SELECT id, entry, mac FROM audit_pending ORDER BY id LIMIT $1`, batchEntries), func(rows *sql.Rows) (bool, error) {
		var id string
		var encoded, mac []byte
		if err := rows.Scan(&id, &encoded, &mac); err != nil {
			return false, err
		}
		entry := &pb.AuditEntry{}
		if !hmac.Equal(mac, l.sum("pending", encoded)) || proto.Unmarshal(encoded, entry) != nil {
			entry = damage(fmt.Sprintf("an entry of %d bytes was forged or changed before it was chained, and was dropped", len(encoded)))
		}
		entries, writes = append(entries, entry), append(writes, store.SQL(`DELETE FROM audit_pending WHERE id = $1`, id))
		size += len(encoded)
		return size < batchBytes, nil
	})
	if err != nil || len(entries) == 0 {
		return false, err
	}
	more = len(writes) == batchEntries || size >= batchBytes
	inserts := make([]store.Statement, len(entries))
	for i, entry := range entries {
		next, err := l.extend(last, entry)
		if err != nil {
			return false, err
		}
		inserts[i], last = next.insert(), next.link
	}
	if _, err := l.db.Write(append(append(inserts, writes...), l.moveEnd(headEnd, last).InTurn("audit"))...); err != nil {
		if now, _ := l.readEnd(ctx, headEnd); now.seq > head.seq {
			return false, errHeadMoved
		}
		return false, err
	}
	l.reached = last.seq
	return more, nil
}

func damage(what string) *pb.AuditEntry {
	return &pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_LOG_DAMAGED, Time: timestamppb.Now(), Detail: what}
}
