package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/reins/reins/services/home"
)

// A backup is a SQLite file whichever database it is of, so that it can be restored to either.

// Check fails if the service could not open its database. It changes nothing, and the service must not be running.
func (s Service) Check(ctx context.Context) error {
	if err := s.checkChoice(); err != nil {
		return err
	} else if p := s.postgres(); p.URL != "" {
		return p.snapshot(ctx, func(tx *sql.Tx) error {
			format, err := s.postgresFormat(ctx, tx)
			if err == nil && format == 0 {
				return p.IfEmpty
			}
			return err
		})
	} else if !exists(s.file()) {
		return nil
	}
	return s.atRest(ctx, s.file(), func(*sql.DB) error { return nil })
}

// Backup writes the database, as it was at one moment, into another home. The service may be running.
func (s Service) Backup(ctx context.Context, to home.Dir) error {
	if err := s.checkChoice(); err != nil {
		return err
	} else if p := s.postgres(); p.URL != "" {
		return p.snapshot(ctx, func(tx *sql.Tx) error { return s.export(ctx, tx, to.Database(s.Name)) })
	}
	return withSQLite(s.file(), "mode=rw&_pragma=busy_timeout(60000)", func(db *sql.DB) error { return vacuumInto(ctx, db, to.Database(s.Name)) })
}

// Restore takes the database from a backup, which it leaves as it is. The service must have none yet.
func (s Service) Restore(ctx context.Context, from home.Dir) error {
	if s.Home.HasDatabase(s.Name) || exists(s.file()+"-wal") {
		return fmt.Errorf("%s has a database of the %s already", s.Home, s.Name)
	}
	staged := s.file() + ".restoring"
	_ = os.Remove(staged) // An interrupted restore may have left it.
	defer os.Remove(staged)
	if err := s.atRest(ctx, from.Database(s.Name), func(db *sql.DB) error { return vacuumInto(ctx, db, staged) }); err != nil {
		return err
	} else if s.postgres().URL == "" {
		return os.Rename(staged, s.file())
	} else if _, err := Copy(ctx, staged, s.postgres()); err != nil {
		return err
	}
	return home.WriteFile(s.marker(), nil)
}

func withSQLite(path, options string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options}).String())
	if err == nil {
		err = errors.Join(use(db), db.Close())
	}
	if err != nil {
		return fmt.Errorf("database %s: %w", path, err)
	}
	return nil
}

// atRest checks a file that no process writes, and hands it to use.
func (s Service) atRest(ctx context.Context, path string, use func(*sql.DB) error) error {
	options := "mode=ro"
	if !exists(path + "-wal") {
		// Or reading would leave SQLite's side files behind.
		options += "&immutable=1"
	}
	return withSQLite(path, options, func(db *sql.DB) error {
		var verdict string
		if err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
			return err
		} else if verdict != "ok" {
			return fmt.Errorf("it is damaged: %s", verdict)
		}
		_, err := s.format(ctx, db, `SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = $1`)
		if err != nil {
			return err
		}
		return use(db)
	})
}

func vacuumInto(ctx context.Context, db *sql.DB, path string) error {
	// SQLite would make the file readable by others.
	if err := home.WriteFile(path, nil); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, `VACUUM INTO $1`, path)
	return err
}

type rowQuerier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// format returns that of a database, or 0 for an empty one, and refuses a newer one. Unlike goose, it writes nothing.
func (s Service) format(ctx context.Context, db rowQuerier, hasTable string) (stored int64, err error) {
	var used bool
	if err := db.QueryRowContext(ctx, hasTable, goose.DefaultTablename).Scan(&used); err != nil || !used {
		return 0, err
	} else if err := db.QueryRowContext(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM `+goose.DefaultTablename).Scan(&stored); err != nil {
		return 0, err
	}
	names, err := fs.Glob(s.Migrations, "*.sql")
	if err != nil {
		return 0, err
	}
	known, err := goose.NumericComponent(slices.Max(names))
	return stored, cmp.Or(err, home.RefuseNewer(stored, known))
}

func (s Service) postgresFormat(ctx context.Context, tx *sql.Tx) (int64, error) {
	return s.format(ctx, tx, hasPostgresTable)
}

// snapshot lets read see the database as it was at one moment. It takes no lock, and is no replica.
func (p Postgres) snapshot(ctx context.Context, read func(*sql.Tx) error) error {
	config, err := p.connConfig()
	if err != nil {
		return err
	}
	pool := stdlib.OpenDB(*config)
	defer pool.Close()
	tx, err := pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err == nil {
		defer func() { _ = tx.Rollback() }()
		err = read(tx)
	}
	if err != nil {
		return fmt.Errorf("database %s on %s: %w", config.Database, config.Host, err)
	}
	return nil
}

// export copies PostgreSQL's rows into a new SQLite file of the same format.
func (s Service) export(ctx context.Context, from *sql.Tx, path string) error {
	format, err := s.postgresFormat(ctx, from)
	if err != nil {
		return err
	} else if format == 0 {
		return fmt.Errorf("this user finds no tables of the %s there: check $%s", s.Name, home.DatabaseVariable)
	} else if err := home.WriteFile(path, nil); err != nil {
		return err
	}
	return withSQLite(path, "", func(db *sql.DB) error {
		provider, err := goose.NewProvider(goose.DialectSQLite3, db, s.Migrations)
		if err != nil {
			return err
		} else if _, err := provider.UpTo(ctx, format); err != nil {
			return err
		}
		tables, err := query(ctx, db, ownTables, Value[string])
		if err != nil {
			return err
		}
		to, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = to.Rollback() }()
		for _, table := range tables {
			if err := exportTable(ctx, from, to, pgx.Identifier{table}.Sanitize()); err != nil {
				return fmt.Errorf("table %s: %w", table, err)
			}
		}
		return to.Commit()
	})
}

func exportTable(ctx context.Context, from, to *sql.Tx, table string) error {
	// A migration may have put rows there, which the source has too.
	if _, err := to.ExecContext(ctx, `DELETE FROM `+table); err != nil {
		return err
	}
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	insert, err := to.PrepareContext(ctx, fmt.Sprintf(`INSERT INTO %s ("%s") VALUES (?%s)`, table, strings.Join(columns, `", "`), strings.Repeat(", ?", len(columns)-1)))
	if err != nil {
		return err
	}
	defer insert.Close()
	for err == nil && rows.Next() {
		var values []any
		if values, err = scanValues(rows, len(columns)); err == nil {
			_, err = insert.ExecContext(ctx, values...)
		}
	}
	return cmp.Or(err, rows.Err())
}
