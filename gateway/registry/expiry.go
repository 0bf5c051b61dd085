package registry

import (
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
)

// expiryBatch keeps each write short, since commands wait behind it.
const expiryBatch = 200

// Expire takes finished runs through their stages: the output goes, then the
// key, then the record. So no retention setting can free a key early.
func (g *Registry) Expire(now time.Time, limits config.Limits) error {
	before := func(age time.Duration) int64 { return now.Add(-age).UnixMilli() }
	for _, step := range []store.Statement{
		store.SQL(`UPDATE runs SET capture = NULL, stage = CASE WHEN retry_key IS NULL THEN 3 ELSE 2 END
			WHERE id IN (SELECT id FROM runs WHERE stage = 1 AND ended_at < $1 LIMIT $2)`, before(limits.OutputRetention), expiryBatch),
		store.SQL(`UPDATE runs SET retry_key = NULL, request_hash = NULL, stage = 3
			WHERE id IN (SELECT id FROM runs WHERE stage = 2 AND ended_at < $1 LIMIT $2)`, before(keyLifetime), expiryBatch),
		store.SQL(`DELETE FROM runs
			WHERE id IN (SELECT id FROM runs WHERE stage = 3 AND ended_at < $1 LIMIT $2)`, before(limits.RecordRetention), expiryBatch),
		// The last event stays, so that cursors never start again.
		store.SQL(`DELETE FROM events WHERE seq IN (SELECT seq FROM events ORDER BY seq LIMIT $2)
			AND created_at < $1 AND seq < (SELECT MAX(seq) FROM events)`, before(limits.OutputRetention), expiryBatch),
	} {
		for changed := int64(expiryBatch); changed == expiryBatch && g.ctx.Err() == nil; {
			var err error
			if changed, err = g.table.db.Write(step); err != nil {
				return err
			}
		}
	}
	return nil
}
