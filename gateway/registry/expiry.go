package registry

import (
	"database/sql"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
)

// expiryBatch keeps each write short, since commands wait behind it.
const expiryBatch = 200

// Expire takes finished runs through their stages: the output goes, then the
// key, then the record. So no retention setting can free a key early.
func (g *Registry) Expire(now time.Time, limits config.Limits) error {
	g.forgetAllowances(now)
	overflow, err := g.overflow(limits.HostOutputBytes)
	if err != nil {
		return err
	}
	before := func(age time.Duration) int64 { return now.Add(-age).UnixMilli() }
	for _, step := range []store.Statement{
		store.SQL(`UPDATE runs SET capture = NULL, stage = CASE WHEN retry_key IS NULL THEN 3 ELSE 2 END
			WHERE id IN (SELECT id FROM runs WHERE stage = 1 AND ended_at < $1 LIMIT $2)`, max(before(limits.OutputRetention), overflow), expiryBatch),
		store.SQL(`UPDATE runs SET retry_key = NULL, request_hash = NULL, stage = 3
			WHERE id IN (SELECT id FROM runs WHERE stage = 2 AND ended_at < $1 LIMIT $2)`, before(keyLifetime), expiryBatch),
		store.SQL(`DELETE FROM runs
			WHERE id IN (SELECT id FROM runs WHERE stage = 3 AND ended_at < $1 LIMIT $2)`, before(limits.RecordRetention), expiryBatch),
		// The last event stays, so that cursors never start again.
		store.SQL(`DELETE FROM events WHERE seq IN (SELECT seq FROM events ORDER BY seq LIMIT $2)
			AND created_at < $1 AND seq < (SELECT MAX(seq) FROM events)`, before(limits.OutputRetention), expiryBatch),
	} {
		for changed := int64(expiryBatch); changed == expiryBatch && g.ctx.Err() == nil; {
			if changed, err = g.table.db.Write(step.InTurn("expiry")); err != nil {
				return err
			}
		}
	}
	return nil
}

// overflow returns the time before which captures must go for the rest to fit a limit, or 0.
func (g *Registry) overflow(limit int64) (int64, error) {
	estimate := g.captured.Load()
	if estimate <= limit {
		return 0, nil
	}
	// Going a little below the limit makes this count rare.
	found, err := g.table.db.Query(g.ctx, store.SQL(`SELECT COALESCE(MAX(CASE WHEN newer > $1 THEN ended_at + 1 END), 0),
		COALESCE(MAX(CASE WHEN newer <= $1 THEN newer END), 0)
		FROM (SELECT ended_at, SUM(LENGTH(capture)) OVER (ORDER BY ended_at DESC) AS newer FROM runs WHERE stage = 1) AS sums`, limit-limit/10),
		func(rows *sql.Rows) (row [2]int64, err error) {
			err = rows.Scan(&row[0], &row[1])
			return row, err
		})
	if err != nil {
		return 0, err
	}
	g.captured.Add(found[0][1] - estimate)
	return found[0][0], nil
}
