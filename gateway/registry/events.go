package registry

import (
	"context"
	"database/sql"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

const eventPage = 100

// notifies reports whether a run's end is an event.
func notifies(record *pb.RunRecord) bool {
	return record.Session && record.NotifyOnExit && record.Outcome != nil &&
		record.Outcome.Reason != pb.ExitReason_EXIT_REASON_MANUAL_CANCEL
}

func insertEvent(record *pb.RunRecord) store.Statement {
	return store.SQL(`INSERT INTO events (seq, agent_id, session_key, run_id, created_at)
		SELECT COALESCE(MAX(seq), 0) + 1, $1, $2, $3, $4 FROM events`,
		record.AgentId, record.SessionKey, record.Id, record.EndedAt.AsTime().UnixMilli())
}

// Event is the end of a session that nobody has collected.
type Event struct {
	Cursor int64
	Run    *Run
}

// LastEvent returns the cursor after which only new events come.
func (g *Registry) LastEvent(ctx context.Context) (int64, error) {
	last, err := store.Query(ctx, g.table.db, store.SQL(`SELECT COALESCE(MAX(seq), 0) FROM events`), store.Value[int64])
	if err != nil {
		return 0, err
	}
	return last[0], nil
}

// Events returns a page of an agent's events after a cursor, of one
// conversation if sessionKey is set. The channel is closed when there may be more.
func (g *Registry) Events(ctx context.Context, agentID, sessionKey string, after int64) ([]Event, <-chan struct{}, error) {
	g.mu.Lock()
	more := g.newEvents
	g.mu.Unlock()
	type entry struct {
		seq   int64
		runID string
	}
	entries, err := store.Query(ctx, g.table.db, store.SQL(`SELECT seq, run_id FROM events JOIN runs ON runs.id = run_id
		WHERE events.agent_id = $1 AND seq > $2 AND ($3 = '' OR session_key = $3) AND NOT collected AND NOT forgotten
		ORDER BY seq LIMIT $4`, agentID, after, sessionKey, eventPage),
		func(rows *sql.Rows) (e entry, err error) {
			err = rows.Scan(&e.seq, &e.runID)
			return e, err
		})
	if err != nil {
		return nil, nil, err
	}
	var events []Event
	for _, e := range entries {
		// An attached call may yet collect this one, and later ones must not pass it.
		if g.findLive(e.runID) != nil {
			break
		}
		run, err := g.Find(ctx, e.runID)
		if err != nil {
			return nil, nil, err
		}
		if run != nil && !run.collected && !run.forgotten {
			events = append(events, Event{e.seq, run})
		}
	}
	return events, more, nil
}
