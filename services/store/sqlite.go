package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"
	_ "modernc.org/sqlite" // the driver
)

const (
	maxReaders = 4
	// checkpointBytes is a quarter of the log that makes SQLite checkpoint by itself.
	checkpointBytes = 8 << 20
	// commitBytes is about what a commit's pages take in the log, beside its values.
	commitBytes = 16 << 10
)

// Open opens or creates the SQLite database at path and migrates it.
func Open(ctx context.Context, path string, migrations fs.FS) (*DB, error) {
	return openSQLite(ctx, path, migrations, "secure_delete(FAST)")
}

// OpenErasing is Open for a database that holds secrets for a while: what is deleted is overwritten. See Scrub.
func OpenErasing(ctx context.Context, path string, migrations fs.FS) (*DB, error) {
	return openSQLite(ctx, path, migrations, "secure_delete(ON)")
}

// Scrub empties SQLite's write-ahead log, which still has what was deleted.
func (db *DB) Scrub() {
	if db.replica == nil {
		db.WriteBehind(SQL("PRAGMA wal_checkpoint(TRUNCATE)"))
	}
}

func openSQLite(ctx context.Context, path string, migrations fs.FS, erasing string) (*DB, error) {
	// SQLite gives its side files the mode of this one.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Close()
	options := url.Values{"_pragma": {
		"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(NORMAL)", "fullfsync(ON)", "wal_autocheckpoint(8000)", "journal_size_limit(33554432)", erasing,
	}}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(maxReaders + 1)
	pool.SetMaxIdleConns(maxReaders + 1)
	s := &sqlite{prepared: map[string]*sql.Stmt{}, due: make(chan struct{}, 1)}
	if err = migrate(ctx, goose.DialectSQLite3, pool, migrations); err == nil {
		s.conn, err = pool.Conn(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, err), pool.Close())
	}
	// The log moves into the database beside the writer, which would otherwise stop to do so itself while commands wait.
	s.checkpoints.Go(func() {
		for range s.due {
			checkpoint(pool)
		}
	})
	return &DB{pool: pool, writer: startWriter(s)}, nil
}

// checkpoint catches up in ever shorter passes, since the log starts over only when none of it is
// left. If that fails, SQLite's own checkpoint takes over.
func checkpoint(pool *sql.DB) {
	const maxPasses = 8
	const freshLogPages = 16
	for range maxPasses {
		var busy, logged, moved int
		err := pool.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)").Scan(&busy, &logged, &moved)
		if err != nil || logged < freshLogPages {
			return
		}
	}
}

// sqlite is the connection that writes.
type sqlite struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	synced   bool
	// logged estimates the bytes written since a checkpoint was last asked for.
	logged int
	// due asks for a checkpoint.
	due         chan struct{}
	checkpoints sync.WaitGroup
}

func (s *sqlite) close() error {
	close(s.due)
	s.checkpoints.Wait()
	for _, statement := range s.prepared {
		_ = statement.Close()
	}
	return s.conn.Close()
}

func (s *sqlite) commit(batch []*write) error {
	if s.logged += commitBytes; s.logged >= checkpointBytes && len(s.due) == 0 {
		s.logged = 0
		defer func() { s.due <- struct{}{} }()
	}
	if err := s.setSynced(slices.ContainsFunc(batch, func(request *write) bool { return request.synced })); err != nil {
		return err
	}
	if len(batch) == 1 && len(batch[0].statements) == 1 {
		return s.apply(batch)
	}
	_, err := s.exec(SQL("BEGIN IMMEDIATE"))
	if err == nil {
		err = s.apply(batch)
	}
	if err == nil {
		_, err = s.exec(SQL("COMMIT"))
	}
	if err != nil {
		_, _ = s.exec(SQL("ROLLBACK"))
	}
	return err
}

func (s *sqlite) setSynced(synced bool) error {
	if synced == s.synced {
		return nil
	}
	// Not through exec: SQLite applies this pragma when it is prepared.
	pragma := "PRAGMA synchronous = NORMAL"
	if synced {
		pragma = "PRAGMA synchronous = FULL"
	}
	_, err := s.conn.ExecContext(context.Background(), pragma)
	if err == nil {
		s.synced = synced
	}
	return err
}

func (s *sqlite) apply(batch []*write) error {
	for _, request := range batch {
		for i, statement := range request.statements {
			changed, err := s.exec(statement)
			if err != nil {
				return err
			}
			if i == 0 {
				request.changed = changed
			}
		}
	}
	return nil
}

func (s *sqlite) exec(statement Statement) (int64, error) {
	prepared := s.prepared[statement.query]
	if prepared == nil {
		var err error
		if prepared, err = s.conn.PrepareContext(context.Background(), statement.query); err != nil {
			return 0, err
		}
		s.prepared[statement.query] = prepared
	}
	for _, arg := range statement.args {
		switch arg := arg.(type) {
		case encoded:
			s.logged += proto.Size(arg.message)
		case []byte:
			s.logged += len(arg)
		}
	}
	result, err := prepared.ExecContext(context.Background(), statement.args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
