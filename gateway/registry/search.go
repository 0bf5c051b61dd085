package registry

import (
	"context"
	"database/sql"
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// A search returns what it has after scanTime, and asks the database for scanBatch rows at a time.
const (
	scanTime  = 40 * time.Millisecond
	scanBatch = 2000
)

// Search chooses runs. Ids sort by time, so it needs no index that each command would pay for.
type Search struct {
	// Before is a cursor, or empty. Since and Until may be zero.
	Before       string
	Since, Until time.Time
	// Unfinished leaves out those that have ended.
	Unfinished bool
	// MayMatch rules records out before they are decoded.
	MayMatch func(encoded []byte) bool
	// Take is given each record that is left, newest first, and says whether it wants more.
	Take func(*pb.RunRecord) (more bool)
}

// idsFrom returns what sorts before the ids made at a time, and after all earlier ones.
func idsFrom(at time.Time) string {
	var id [10]byte
	binary.BigEndian.PutUint64(id[:], uint64(min(max(at.UnixMilli(), 0), 1<<44-1))<<20)
	return idEncoding.EncodeToString(id[:])
}

// TimeOf returns when an id was made.
func TimeOf(id string) time.Time {
	raw, _ := idEncoding.DecodeString(id)
	return time.UnixMilli(int64(binary.BigEndian.Uint64(append(raw, make([]byte, 8)...)) >> 20))
}

// Search looks for a moment, and returns the cursor at which to go on, or "" at the end.
func (g *Registry) Search(ctx context.Context, search Search) (cursor string, err error) {
	from, before := idsFrom(search.Since), "zzzzzzzzzzzzzzzz"
	if !search.Until.IsZero() {
		before = idsFrom(search.Until.Add(time.Millisecond))
	}
	if search.Before != "" {
		before = min(before, search.Before)
	}
	query := `SELECT id, stage, record FROM runs WHERE id >= $1 AND id < $2 ORDER BY id DESC LIMIT $3`
	if search.Unfinished {
		// The expressions keep the planner on the index of stages.
		query = `SELECT id, stage, record FROM runs WHERE stage = 0 AND id || '' >= $1 AND id || '' < $2 ORDER BY id || '' DESC LIMIT $3`
	}
	deadline, more := time.Now().Add(scanTime), true
	for scanned := scanBatch; scanned == scanBatch && more; {
		scanned = 0
		err := g.table.db.Each(ctx, store.SQL(query, from, before, scanBatch), func(rows *sql.Rows) (bool, error) {
			var stage int64
			var encoded sql.RawBytes
			if err := rows.Scan(&before, &stage, &encoded); err != nil {
				return false, err
			}
			// What a host has said about an unfinished run may not be stored yet.
			if scanned++; search.MayMatch(encoded) || stage == 0 {
				record := &pb.RunRecord{}
				if err := proto.Unmarshal(encoded, record); err != nil {
					return false, err
				}
				if stage == 0 {
					if run := g.findLive(before); run != nil {
						record = run.Record()
					}
				}
				more = search.Take(record)
			}
			more = more && time.Now().Before(deadline)
			return more, nil
		})
		if err != nil {
			return "", err
		}
	}
	if more {
		return "", nil
	}
	return before, nil
}
