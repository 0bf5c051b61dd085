// Package store opens a service's database, SQLite or PostgreSQL, and serialises
// its writes. It knows none of the service's tables. Queries use $1 placeholders
// and only SQL that both take.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/services/home"
)

// DB is an open database.
type DB struct {
	pool   *sql.DB
	writer *writer
	topics topics
	// replica is nil for SQLite, which one process has to itself.
	replica *Replica
	observe atomic.Pointer[func(time.Duration, error)]
}

func migrate(ctx context.Context, dialect goose.Dialect, pool *sql.DB, migrations fs.FS) error {
	provider, err := goose.NewProvider(dialect, pool, migrations)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if err := home.RefuseNewer(stored, known); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// Close waits for the write in progress. Later ones fail.
func (db *DB) Close() error {
	if db.replica != nil {
		db.replica.leave()
	}
	return errors.Join(db.writer.close(), db.pool.Close())
}

// Statement is a query with its arguments.
type Statement struct {
	query string
	args  []any
	turn  string
	// notice, if it has a topic, goes out when the statement is committed.
	notice notice
}

// SQL makes a statement. The query must be a constant, as it is prepared once and kept.
func SQL(query string, args ...any) Statement { return Statement{query: query, args: args} }

// InTurn keeps the statement from overlapping, up to its commit, with those of the same name from other replicas.
func (s Statement) InTurn(name string) Statement {
	s.turn = name
	return s
}

// Write applies the statements together and returns how many rows the first
// one changed. Once it returns they survive a crash of the process. See also InDoubt.
func (db *DB) Write(statements ...Statement) (int64, error) { return db.write(false, statements) }

// WriteSynced is like Write, but the change also survives a loss of power.
func (db *DB) WriteSynced(statements ...Statement) (int64, error) { return db.write(true, statements) }

func (db *DB) apply(synced bool, statements []Statement) (int64, error) {
	if db.replica != nil && db.replica.engine.deaf.Load() {
		return 0, errNoConnection
	}
	changed, err := db.writer.submit(synced, statements).wait()
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		err = explain(err)
	}
	if InDoubt(err) && db.replica.engine.Certain {
		db.replica.end(fmt.Errorf("%w: it can't tell whether a write was stored: %w", ErrFenced, err))
	}
	for _, statement := range statements {
		if err == nil && db.replica == nil && statement.notice.Topic != "" {
			err = db.topics.deliver(context.Background(), statement.notice)
		}
	}
	return changed, err
}

// WriteBehind is like Write for a change that may be lost: it keeps its place
// in the order of writes, but nobody waits for it or hears of its failure.
func (db *DB) WriteBehind(statements ...Statement) { db.writer.submit(false, statements) }

// Query returns what scan makes of each row.
func (db *DB) Query[T any](ctx context.Context, statement Statement, scan func(*sql.Rows) (T, error)) ([]T, error) {
	var scanErr error
	found, err := query(ctx, db.pool, statement, func(rows *sql.Rows) (item T, _ error) {
		item, scanErr = scan(rows)
		return item, scanErr
	})
	if err != nil && scanErr == nil && db.replica != nil && ctx.Err() == nil {
		err = explain(err)
	}
	return found, err
}

func query[T any](ctx context.Context, pool *sql.DB, statement Statement, scan func(*sql.Rows) (T, error)) ([]T, error) {
	rows, err := pool.QueryContext(ctx, statement.query, statement.args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		found = append(found, item)
	}
	return found, rows.Err()
}

// Value scans a row of one column.
func Value[T any](rows *sql.Rows) (T, error) {
	var value T
	err := rows.Scan(&value)
	return value, err
}

// Message is an argument that stores a protobuf message, or NULL for a nil one.
func Message(message proto.Message) driver.Valuer { return encoded{message} }

type encoded struct{ message proto.Message }

func (e encoded) Value() (driver.Value, error) {
	if !e.message.ProtoReflect().IsValid() {
		return nil, nil
	}
	return proto.Marshal(e.message)
}

// Decoded scans a row whose one column is a protobuf message.
func Decoded[T any, M interface {
	*T
	proto.Message
}](rows *sql.Rows) (M, error) {
	data, err := Value[[]byte](rows)
	if err != nil {
		return nil, err
	}
	message := M(new(T))
	return message, proto.Unmarshal(data, message)
}
