// Package openclawdb reads the approvals document out of OpenClaw's state database. It must not
// know what the document holds.
package openclawdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

// ReadApprovals returns the committed approvals document, or nil if the database has none.
// OpenClaw may be running. Nothing beside the database is created or changed: SQLite would do
// that even for a reader, so it is given a private copy.
func ReadApprovals(ctx context.Context, path string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "reins-import-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	private := filepath.Join(dir, "copy.sqlite")
	var document []byte
	if err = snapshot(ctx, path, private); err == nil {
		document, err = query(ctx, private)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return document, nil
}

func query(ctx context.Context, path string) ([]byte, error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path)}).String())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var document string
	err = db.QueryRowContext(ctx, `SELECT name FROM sqlite_schema WHERE name = 'exec_approvals_config'`).Scan(new(string))
	if err == nil {
		err = db.QueryRowContext(ctx, `SELECT raw_json FROM exec_approvals_config WHERE config_key = 'current'`).Scan(&document)
	}
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case document == "":
		return nil, errors.New("its approvals document is empty, so OpenClaw denies every command")
	}
	return []byte(document), nil
}
