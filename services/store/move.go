package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/pressly/goose/v3"
)

// ownTables lists a service's tables in SQLite.
var ownTables = SQL(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name <> $1`, goose.DefaultTablename)

var errInUse = errors.New("is in use already")

// Copy puts all of the SQLite database at path into PostgreSQL, in one
// transaction, and returns the number of rows. No service may have used the tables there.
func Copy(ctx context.Context, path string, to Postgres) (rows int64, err error) {
	from, err := Open(ctx, path, to.Migrations)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	tables, err := from.Query(ctx, ownTables, Value[string])
	if err != nil {
		return 0, err
	}
	config, err := to.connConfig()
	if err != nil {
		return 0, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer hangUp(conn)
	// Only a service's start, or the end of a copy, makes this table.
	var used bool
	if err := conn.QueryRow(ctx, hasPostgresTable, "replicas").Scan(&used); err != nil {
		return 0, err
	} else if used {
		return 0, fmt.Errorf("the schema %s of the database %s %w: drop it, or name another database", to.Schema, config.Database, errInUse)
	}
	to.IfEmpty = nil
	pool, err := to.openPool(ctx, config, "")
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, replicaTables); err != nil {
			return err
		}
		for _, table := range tables {
			copied, err := copyTable(ctx, from.pool, tx, pgx.Identifier{table})
			if rows += copied; err != nil {
				return fmt.Errorf("table %s: %w", table, err)
			}
		}
		return nil
	})
	return rows, err
}

func copyTable(ctx context.Context, from *sql.DB, to pgx.Tx, table pgx.Identifier) (int64, error) {
	// A migration may have put rows there, which the source has too.
	emptied, err := to.Query(ctx, `DELETE FROM `+table.Sanitize()+` RETURNING *`)
	if err != nil {
		return 0, err
	}
	fields := slices.Clone(emptied.FieldDescriptions())
	emptied.Close()
	source, err := from.QueryContext(ctx, `SELECT * FROM `+table.Sanitize())
	if err != nil {
		return 0, err
	}
	defer source.Close()
	columns, err := source.Columns()
	if err = errors.Join(err, emptied.Err()); err != nil {
		return 0, err
	}
	return to.CopyFrom(ctx, table, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !source.Next() {
			return nil, source.Err()
		}
		values, err := scanValues(source, len(columns))
		for i, value := range values {
			if number, is := value.(int64); is && fields[i].DataTypeOID == pgtype.BoolOID {
				values[i] = number != 0
			}
		}
		return values, err
	}))
}

// scanValues reads a row for another database to take.
func scanValues(rows *sql.Rows, columns int) ([]any, error) {
	values, targets := make([]any, columns), make([]any, columns)
	for i := range values {
		targets[i] = &values[i]
	}
	err := rows.Scan(targets...)
	for i, value := range values {
		// An empty value is not NULL.
		if data, is := value.([]byte); is && data == nil {
			values[i] = []byte{}
		}
	}
	return values, err
}
