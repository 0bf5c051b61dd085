package registry

import (
	"context"
	"database/sql"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

const (
	eventsTopic = "events"
	eventPage   = 100
)

// notifies reports whether a run's end is an event.
func notifies(record *pb.RunRecord) bool {
	return record.Session && record.NotifyOnExit && record.Outcome != nil &&
		record.Outcome.Reason != pb.ExitReason_EXIT_REASON_MANUAL_CANCEL
}

// kind is stored with an event.
type kind int

const (
	exited kind = iota
	requested
	resolved
)

func insertEvent(record *pb.RunRecord, kind kind) store.Statement {
	return store.SQL(`INSERT INTO events (seq, agent_id, session_key, run_id, kind, created_at)
		SELECT COALESCE(MAX(seq), 0) + 1, $1, $2, $3, $4, $5 FROM events`,
		record.AgentId, record.SessionKey, record.Id, int(kind), time.Now().UnixMilli()).InTurn(eventsTopic)
}

// Event is the end of a session that nobody has collected, a request for approval or its resolution.
type Event struct {
	Cursor           int64
	Run              *Run
	Exited, Resolved bool
}

// LastEvent returns the cursor after which only new events come.
func (g *Registry) LastEvent(ctx context.Context) (int64, error) {
	last, err := g.table.db.Query(ctx, store.SQL(`SELECT COALESCE(MAX(seq), 0) FROM events`), store.Value[int64])
	if err != nil {
		return 0, err
	}
	return last[0], nil
}

// Page is some events, and where to go on.
type Page struct {
	Events []Event
	// Next is the cursor to pass next, once a subscription has fired or at once if there were events.
	Next int64
}

// Events returns an agent's events after a cursor, of one conversation if sessionKey is set.
func (g *Registry) Events(ctx context.Context, agentID, sessionKey string, after int64) (Page, error) {
	page := Page{Next: after}
	last, err := g.LastEvent(ctx)
	if err != nil {
		return page, err
	}
	type entry struct {
		seq   int64
		runID string
		kind  kind
	}
	entries, err := g.table.db.Query(ctx, store.SQL(`SELECT seq, run_id, kind FROM events JOIN runs ON runs.id = run_id
		WHERE events.agent_id = $1 AND seq > $2 AND ($3 = '' OR session_key = $3) AND (kind <> 0 OR NOT collected AND NOT forgotten)
		ORDER BY seq LIMIT $4`, agentID, after, sessionKey, eventPage),
		func(rows *sql.Rows) (e entry, err error) {
			err = rows.Scan(&e.seq, &e.runID, &e.kind)
			return e, err
		})
	if err != nil {
		return page, err
	}
	for _, e := range entries {
		// An attached call may yet collect this one, and later ones must not pass it.
		if e.kind == exited && g.findLive(e.runID) != nil {
			return page, nil
		}
		run, err := g.look(ctx, e.runID)
		if err != nil {
			return page, err
		}
		if page.Next = e.seq; run != nil && (e.kind != exited || !run.delivered.Result && !run.forgotten) {
			page.Events = append(page.Events, Event{e.seq, run, e.kind == exited, e.kind == resolved})
		}
	}
	if len(entries) < eventPage {
		page.Next = max(page.Next, last)
	}
	return page, nil
}
