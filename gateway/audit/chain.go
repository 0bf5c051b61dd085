package audit

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// lateAfter is how far an entry's time may lie before its row's at without being indexed.
const lateAfter = int64(time.Second / time.Millisecond)

// link is a place in the chain. The zero value comes before the first entry.
type link struct {
	seq, at int64
	hash    []byte
}

// The ends of the chain: the last entry that retention has removed, and the newest. They are
// signed, or entries could be cut from either end unseen.
const (
	startEnd = "start"
	headEnd  = "head"
)

func number(value int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(value)) }

// moveEnd never moves the start back, whichever gateway prunes first.
func (l *Log) moveEnd(name string, to link) store.Statement {
	place := append(append(number(to.seq), number(to.at)...), to.hash...)
	return store.SQL(`INSERT INTO audit_ends (name, seq, signed) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET seq = $2, signed = $3 WHERE audit_ends.name = 'head' OR audit_ends.seq < $2`,
		name, to.seq, append(l.sum(name, place), place...))
}

// end is one end of the chain, as stored.
type end struct {
	link
	forged bool
	// lastRow is the greatest seq in the table at the same moment.
	lastRow int64
}

func (l *Log) readEnd(ctx context.Context, name string) (end, error) {
	query := store.SQL(`SELECT (SELECT signed FROM audit_ends WHERE name = $1), COALESCE((SELECT MAX(seq) FROM audit), 0)`, name)
	found, err := l.db.Query(ctx, query, func(rows *sql.Rows) (e end, err error) {
		var signed []byte
		if err := rows.Scan(&signed, &e.lastRow); err != nil || signed == nil {
			return e, err
		}
		if e.forged = len(signed) < sha256.Size || !hmac.Equal(signed[:sha256.Size], l.sum(name, signed[sha256.Size:])); !e.forged {
			place := signed[sha256.Size:]
			e.link = link{int64(binary.BigEndian.Uint64(place)), int64(binary.BigEndian.Uint64(place[8:])), place[16:]}
		}
		return e, nil
	})
	if err != nil {
		return end{}, err
	}
	return found[0], nil
}

// row is a chained entry, as stored. Its hash covers its time and its bytes, which hold its number and the hash before.
type row struct {
	link
	index
	encoded []byte
}

// index is what a row repeats of its entry, to be found by.
type index struct {
	late              sql.NullInt64
	kind              int64
	runID, approvalID string
}

func indexOf(entry *pb.AuditEntry, at int64) index {
	found := index{kind: int64(entry.Kind), runID: entry.RunId, approvalID: entry.ApprovalId}
	if happened := entry.Time.AsTime().UnixMilli(); happened < at-lateAfter {
		found.late = sql.NullInt64{Int64: happened, Valid: true}
	}
	return found
}

// extend returns the row that chains an entry to a link.
func (l *Log) extend(last link, entry *pb.AuditEntry) (row, error) {
	entry.Seq, entry.PreviousHash, entry.Hash = last.seq+1, last.hash, nil
	encoded, err := proto.Marshal(entry)
	at := max(last.at, entry.Time.AsTime().UnixMilli())
	return row{link{entry.Seq, at, l.sum("entry", number(at), encoded)}, indexOf(entry, at), encoded}, err
}

func (r row) insert() store.Statement {
	return store.SQL(`INSERT INTO audit (seq, at, late, kind, run_id, approval_id, hash, entry) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		r.seq, r.at, r.late, r.kind, r.runID, r.approvalID, r.hash, r.encoded)
}

// open returns a row's entry, or nil if the row is not as this log wrote it. It may have been moved, though.
func (l *Log) open(r row) *pb.AuditEntry {
	entry := &pb.AuditEntry{}
	if !hmac.Equal(r.hash, l.sum("entry", number(r.at), r.encoded)) || proto.Unmarshal(r.encoded, entry) != nil {
		return nil
	}
	return entry
}

// walk visits up to limit rows after a seq, in order.
func (l *Log) walk(ctx context.Context, after int64, limit int, visit func(row) (more bool)) error {
	query := store.SQL(`SELECT seq, at, late, kind, run_id, approval_id, hash, entry FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2`, after, limit)
	return l.db.Each(ctx, query, func(rows *sql.Rows) (bool, error) {
		var r row
		err := rows.Scan(&r.seq, &r.at, &r.late, &r.kind, &r.runID, &r.approvalID, &r.hash, &r.encoded)
		if err != nil && r.seq > after {
			// SQLite stores any value in any column. Such a row has been changed, which open will say.
			r.hash, err = nil, nil
		}
		return err == nil && visit(r), err
	})
}

var errHeadMoved = errors.New("another gateway has extended the chain")
