package registry

import (
	"context"
	"database/sql"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// table is the SQL of the runs table.
type table struct{ db *store.DB }

type row struct {
	record      *pb.RunRecord
	capture     *pb.Capture
	requestHash []byte
	delivered   Delivery
	forgotten   bool
}

const selectRows = `SELECT record, capture IS NOT NULL, capture, request_hash, poll_key, poll_from, poll_cursor, collected, forgotten FROM runs `

func scanRow(rows *sql.Rows) (row, error) {
	found := row{record: &pb.RunRecord{}}
	var record, capture []byte
	var captured bool
	last := &found.delivered
	if err := rows.Scan(&record, &captured, &capture, &found.requestHash, &last.Key, &last.From, &last.To, &last.Result, &found.forgotten); err != nil {
		return found, err
	}
	if captured {
		found.capture = &pb.Capture{}
		if err := proto.Unmarshal(capture, found.capture); err != nil {
			return found, err
		}
	}
	return found, proto.Unmarshal(record, found.record)
}

func (t table) unfinished(ctx context.Context) ([]row, error) {
	return t.db.Query(ctx, store.SQL(selectRows+`WHERE stage = 0`), scanRow)
}

func (t table) unfinishedOn(ctx context.Context, hostID string) ([]row, error) {
	return t.db.Query(ctx, store.SQL(selectRows+`WHERE stage = 0 AND host_id = $1`, hostID), scanRow)
}

// once makes the write that ends a run safe to repeat after a failure, which may have come after its commit.
func (t table) once(ctx context.Context, id string, write func() error) func() error {
	var err error
	return func() error {
		if err != nil {
			// When another write has gone through, the failed one is over.
			if err := t.write(store.SQL(`SELECT 1`)); err != nil {
				return err
			}
			open, err := t.db.Query(ctx, store.SQL(`SELECT id FROM runs WHERE id = $1 AND stage = 0`, id), store.Value[string])
			if len(open) == 0 {
				return err
			}
		}
		err = write()
		return err
	}
}

func (t table) byID(ctx context.Context, id string) ([]row, error) {
	return t.db.Query(ctx, store.SQL(selectRows+`WHERE id = $1`, id), scanRow)
}

func (t table) idByKey(ctx context.Context, agentID, key string) ([]string, error) {
	return t.db.Query(ctx, store.SQL(`SELECT id FROM runs WHERE agent_id = $1 AND retry_key = $2`, agentID, key), store.Value[string])
}

func (t table) listed(ctx context.Context, agentID string, now time.Time) ([]*pb.RunRecord, error) {
	// Sorting by an expression keeps the planner on the index of listed sessions.
	query := store.SQL(`SELECT record FROM runs WHERE agent_id = $1 AND listed_until > $2 ORDER BY id || ''`, agentID, now.UnixMilli())
	return t.db.Query(ctx, query, store.Decoded[pb.RunRecord])
}

// VisibleUntil returns when a finished run can no longer be polled or listed.
func VisibleUntil(record *pb.RunRecord) time.Time {
	return record.EndedAt.AsTime().Add(record.Cleanup.AsDuration())
}

func listedUntil(record *pb.RunRecord) sql.NullInt64 {
	if record.Outcome == nil {
		return sql.NullInt64{Int64: math.MaxInt64, Valid: record.Session}
	}
	return sql.NullInt64{Int64: VisibleUntil(record).UnixMilli(), Valid: record.Session}
}

func (t table) insert(draft Draft) error {
	write := t.db.Write
	if draft.Synced {
		write = t.db.WriteSynced
	}
	record := draft.Record
	inserted, err := write(store.SQL(`INSERT INTO runs (id, agent_id, stage, retry_key, request_hash, listed_until, record, host_id)
		VALUES ($1, $2, 0, $3, $4, $5, $6, $7) ON CONFLICT (agent_id, retry_key) WHERE retry_key IS NOT NULL DO NOTHING`,
		record.Id, record.AgentId, sql.NullString{String: draft.Key, Valid: draft.Key != ""}, draft.RequestHash, listedUntil(record), store.Message(record), record.HostId))
	if err == nil && inserted == 0 {
		return ErrKeyTaken
	}
	return err
}

func (t table) write(statements ...store.Statement) error {
	if _, err := t.db.Write(statements...); err != nil {
		return rpc.Unavailable("the gateway could not write to its database: %v", err)
	}
	return nil
}

func (t table) update(record *pb.RunRecord, with ...store.Statement) error {
	return t.write(append(with, store.SQL(`UPDATE runs SET listed_until = $2, record = $3 WHERE id = $1`, record.Id, listedUntil(record), store.Message(record)))...)
}

func (t table) finish(record *pb.RunRecord, capture *pb.Capture, events ...store.Statement) error {
	update := store.SQL(`UPDATE runs SET stage = 1, ended_at = $2, listed_until = $3, record = $4, capture = $5 WHERE id = $1`,
		record.Id, record.EndedAt.AsTime().UnixMilli(), listedUntil(record), store.Message(record), store.Message(capture))
	if notifies(record) {
		events = append(events, insertEvent(record, exited))
	}
	return t.write(append(events, update)...)
}

func (t table) attachLate(record *pb.RunRecord, capture *pb.Capture, entry store.Statement) error {
	return t.write(entry, store.SQL(`UPDATE runs SET stage = 1, record = $2, capture = $3 WHERE id = $1`, record.Id, store.Message(record), store.Message(capture)))
}

func (t table) delivered(id string, last Delivery) error {
	update := store.SQL(`UPDATE runs SET collected = collected OR $3, poll_key = $4, poll_from = $5,
		poll_cursor = CASE WHEN poll_cursor < $2 THEN $2 ELSE poll_cursor END WHERE id = $1`, id, last.To, last.Result, last.Key, last.From)
	if last.Result {
		return t.write(update)
	}
	// While a run goes on its cursor is read from memory, and losing this only repeats output.
	t.db.WriteBehind(update)
	return nil
}

func (t table) forget(id string) error {
	return t.write(store.SQL(`UPDATE runs SET forgotten = TRUE, listed_until = NULL WHERE id = $1`, id))
}

func (t table) freeKey(id string) error {
	return t.write(store.SQL(`UPDATE runs SET retry_key = NULL, request_hash = NULL WHERE id = $1`, id))
}

func (t table) delete(id string, with ...store.Statement) error {
	return t.write(append(with, store.SQL(`DELETE FROM runs WHERE id = $1`, id))...)
}
