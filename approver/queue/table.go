package queue

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// table is the SQL of the approvals table.
type table struct{ db *store.DB }

type row struct {
	approval *pb.Approval
	ticket   *pb.Ticket
}

const selectRows = `SELECT approval, ticket FROM approvals `

func (t table) query(ctx context.Context, statement store.Statement) ([]row, error) {
	return t.db.Query(ctx, statement, func(rows *sql.Rows) (row, error) {
		found := row{&pb.Approval{}, &pb.Ticket{}}
		var approval, ticket []byte
		if err := rows.Scan(&approval, &ticket); err != nil {
			return found, err
		}
		return found, errors.Join(proto.Unmarshal(approval, found.approval), proto.Unmarshal(ticket, found.ticket))
	})
}

func (t table) pending(ctx context.Context) ([]row, error) {
	return t.query(ctx, store.SQL(selectRows+`WHERE resolved_at IS NULL`))
}

func (t table) byID(ctx context.Context, id string) ([]row, error) {
	return t.query(ctx, store.SQL(selectRows+`WHERE id = $1`, id))
}

func (t table) byRun(ctx context.Context, runID string) ([]row, error) {
	return t.query(ctx, store.SQL(selectRows+`WHERE run_id = $1`, runID))
}

// byPrefix returns at most two: pending ones first, then the latest.
func (t table) byPrefix(ctx context.Context, prefix string) ([]row, error) {
	return t.query(ctx, store.SQL(selectRows+`WHERE id >= $1 AND id <= $2 ORDER BY resolved_at DESC NULLS FIRST LIMIT 2`,
		prefix, prefix+strings.Repeat("z", idLength)))
}

func (t table) insert(approval *pb.Approval) error {
	_, err := t.db.Write(store.SQL(`INSERT INTO approvals (id, run_id, approval) VALUES ($1, $2, $3)`,
		approval.Id, approval.Subject.RunId, store.Message(approval)))
	return unstored(err)
}

func (t table) update(approval *pb.Approval, with store.Statement) error {
	_, err := t.db.WriteSynced(with, store.SQL(`UPDATE approvals SET approval = $2 WHERE id = $1`, approval.Id, store.Message(approval)))
	return unstored(err)
}

func (t table) resolve(approval *pb.Approval, ticket *pb.Ticket, with ...store.Statement) error {
	_, err := t.db.WriteSynced(append(with, store.SQL(`UPDATE approvals SET resolved_at = $2, approval = $3, ticket = $4 WHERE id = $1`,
		approval.Id, approval.Resolution.DecidedAt.AsTime().UnixMilli(), store.Message(approval), store.Message(ticket)))...)
	return unstored(err)
}

func (t table) prune(before time.Time) error {
	_, err := t.db.Write(store.SQL(`DELETE FROM approvals WHERE resolved_at < $1`, before.UnixMilli()))
	return err
}

func unstored(err error) error {
	if err != nil {
		return rpc.Unavailable("the approver could not write to its database: %v", err)
	}
	return nil
}
