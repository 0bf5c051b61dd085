package chat

import (
	"context"
	"database/sql"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// callbackMemory outlasts a signature, which is good from 5 minutes before its timestamp to 5 after.
const callbackMemory = time.Hour

// table is the SQL of the chat tables.
type table struct{ db *store.DB }

func (t table) messages(ctx context.Context, target string) ([]*delivery, error) {
	query := store.SQL(`SELECT summary, ref, stage, quiet_until FROM chat_messages WHERE target = $1`, target)
	return t.db.Query(ctx, query, func(rows *sql.Rows) (*delivery, error) {
		d := &delivery{summary: &pb.Approval{}}
		var summary []byte
		var quietUntil int64
		if err := rows.Scan(&summary, &d.ref, &d.stage, &quietUntil); err != nil {
			return nil, err
		}
		d.unsure, d.quietUntil = d.ref == "", time.UnixMilli(quietUntil)
		return d, proto.Unmarshal(summary, d.summary)
	})
}

func (t table) save(target string, d *delivery) error {
	_, err := t.db.Write(store.SQL(`INSERT INTO chat_messages (target, approval_id, summary, ref, stage, quiet_until, keep_until) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (target, approval_id) DO UPDATE SET ref = excluded.ref, stage = excluded.stage, quiet_until = excluded.quiet_until`,
		target, d.summary.Id, store.Message(d.summary), d.ref, d.stage, max(0, d.quietUntil.UnixMilli()), d.summary.ExpiresAt.AsTime().Add(updateWindow).UnixMilli()))
	return err
}

func (t table) forget(target, id string) error {
	_, err := t.db.Write(store.SQL(`DELETE FROM chat_messages WHERE target = $1 AND approval_id = $2`, target, id))
	return err
}

// prune removes what is left of targets that are no longer in the settings.
func (t table) prune() error {
	_, err := t.db.Write(store.SQL(`DELETE FROM chat_messages WHERE keep_until < $1`, time.Now().UnixMilli()))
	return err
}

// claim uses up a callback's id, and reports whether it was new.
func (t table) claim(id string) (bool, error) {
	now := time.Now()
	added, err := t.db.WriteSynced(
		store.SQL(`INSERT INTO chat_callbacks (id, keep_until) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, id, now.Add(callbackMemory).UnixMilli()),
		store.SQL(`DELETE FROM chat_callbacks WHERE keep_until < $1`, now.UnixMilli()))
	return added > 0, err
}
