package store

import (
	"context"
	"database/sql"
	"errors"
)

var errEnough = errors.New("no more rows are wanted")

// Each is Query for a caller that keeps what it needs, and may stop early. Visit must not use the database.
func (db *DB) Each(ctx context.Context, statement Statement, visit func(*sql.Rows) (more bool, err error)) error {
	_, err := db.Query(ctx, statement, func(rows *sql.Rows) (struct{}, error) {
		more, err := visit(rows)
		if err == nil && !more {
			err = errEnough
		}
		return struct{}{}, err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
