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

// Copy puts all of the SQLite database at path into PostgreSQL, in one
// transaction, and returns the number of rows. No service may have used the tables there.
func Copy(ctx context.Context, path string, to Postgres) (rows int64, err error) {
	from, err := Open(ctx, path, to.Migrations)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	tables, err := Query(ctx, from, SQL(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name <> $1`, goose.DefaultTablename), Value[string])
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
	if err := conn.QueryRow(ctx, `SELECT to_regclass('replicas') IS NOT NULL`).Scan(&used); err != nil {
		return 0, err
	} else if used {
		return 0, fmt.Errorf("the schema %s of the database %s is in use already: drop it, or name another database", to.Schema, config.Database)
	}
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
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		err := source.Scan(targets...)
		for i, value := range values {
			switch value := value.(type) {
			case int64:
				if fields[i].DataTypeOID == pgtype.BoolOID {
					values[i] = value != 0
				}
			case []byte:
				// An empty value is not NULL.
				values[i] = append([]byte{}, value...)
			}
		}
		return values, err
	}))
}
