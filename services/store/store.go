// Package store opens a service's database and serialises its writes. It knows
// no tables. Queries use $1 placeholders and only SQL that SQLite and
// PostgreSQL share.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"
	_ "modernc.org/sqlite" // the driver
)

const maxReaders = 4

// DB is an open database.
type DB struct {
	pool   *sql.DB
	writer *writer
}

// Open opens or creates the database at path and migrates it.
func Open(ctx context.Context, path string, migrations fs.FS) (*DB, error) {
	return open(ctx, path, migrations, "secure_delete(FAST)")
}

// OpenErasing is Open for a database that holds secrets for a while: what is deleted is overwritten. See Scrub.
func OpenErasing(ctx context.Context, path string, migrations fs.FS) (*DB, error) {
	return open(ctx, path, migrations, "secure_delete(ON)")
}

// Scrub empties the write-ahead log, which still has what was deleted.
func (db *DB) Scrub() { db.WriteBehind(SQL("PRAGMA wal_checkpoint(TRUNCATE)")) }

func open(ctx context.Context, path string, migrations fs.FS, erasing string) (*DB, error) {
	// SQLite gives its side files the mode of this one.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Close()
	options := url.Values{"_pragma": {
		"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(NORMAL)", "wal_autocheckpoint(8000)", "journal_size_limit(33554432)", erasing,
	}}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(maxReaders + 1)
	db := &DB{pool: pool}
	if err = migrate(ctx, pool, migrations); err == nil {
		db.writer, err = startWriter(ctx, pool)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, err), pool.Close())
	}
	return db, nil
}

func migrate(ctx context.Context, pool *sql.DB, migrations fs.FS) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, migrations)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("it has format %d and this version of Reins knows %d: upgrade Reins", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close waits for the write in progress. Later ones fail.
func (db *DB) Close() error {
	return errors.Join(db.writer.close(), db.pool.Close())
}

// Statement is a query with its arguments.
type Statement struct {
	query string
	args  []any
}

// SQL makes a statement. The query must be a constant, as it is prepared once and kept.
func SQL(query string, args ...any) Statement { return Statement{query, args} }

// Write applies the statements together and returns how many rows the first
// one changed. Once it returns they survive a crash of the process.
func (db *DB) Write(statements ...Statement) (int64, error) {
	return db.writer.submit(false, statements).wait()
}

// WriteSynced is like Write, but the change also survives a loss of power.
func (db *DB) WriteSynced(statements ...Statement) (int64, error) {
	return db.writer.submit(true, statements).wait()
}

// WriteBehind is like Write for a change that may be lost: it keeps its place
// in the order of writes, but nobody waits for it or hears of its failure.
func (db *DB) WriteBehind(statements ...Statement) { db.writer.submit(false, statements) }

// Query returns what scan makes of each row.
func Query[T any](ctx context.Context, db *DB, statement Statement, scan func(*sql.Rows) (T, error)) ([]T, error) {
	rows, err := db.pool.QueryContext(ctx, statement.query, statement.args...)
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
