package openclawdb

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The table as OpenClaw 2026.9 creates it.
const schema = `PRAGMA journal_mode = WAL;
CREATE TABLE exec_approvals_config (
	config_key TEXT NOT NULL PRIMARY KEY, raw_json TEXT NOT NULL, socket_path TEXT, has_socket_token INTEGER NOT NULL,
	default_security TEXT, default_ask TEXT, default_ask_fallback TEXT, auto_allow_skills INTEGER,
	agent_count INTEGER NOT NULL, allowlist_count INTEGER NOT NULL, updated_at_ms INTEGER NOT NULL) STRICT;`

func row(key, document string) string {
	return fmt.Sprintf(`REPLACE INTO exec_approvals_config VALUES ('%s', '%s', NULL, 0, NULL, NULL, NULL, NULL, 0, 0, 1);`, key, document)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, dir string) map[string]string {
	files, err := os.ReadDir(dir)
	must(t, err)
	all := map[string]string{}
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		must(t, err)
		all[file.Name()] = string(data)
	}
	return all
}

func TestReadApprovals(t *testing.T) {
	checkpointed := schema + row("current", "old") + "PRAGMA wal_checkpoint(TRUNCATE);"
	for name, c := range map[string]struct {
		script  string
		running bool
		want    string
	}{
		"closed":          {schema + row("other", "no") + row("current", "yes"), false, "yes"},
		"only in the log": {checkpointed + row("current", "new"), true, "new"},
		"uncommitted":     {checkpointed + "BEGIN;" + row("current", "new"), true, "old"},
		"no row":          {schema + row("other", "no"), false, ""},
		"no table":        {"CREATE TABLE other (a)", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "openclaw.sqlite")
			db, err := sql.Open("sqlite", path)
			must(t, err)
			defer db.Close()
			_, err = db.Exec(c.script)
			if must(t, err); !c.running {
				must(t, db.Close())
			}
			link := filepath.Join(t.TempDir(), "link #1?.sqlite")
			must(t, os.Symlink(path, link))
			before := contents(t, dir)
			if got, err := ReadApprovals(t.Context(), link); string(got) != c.want || (got == nil) != (c.want == "") || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
			if !maps.Equal(before, contents(t, dir)) {
				t.Error("the folder changed")
			}
		})
	}
}

func TestDamageIsNotAbsence(t *testing.T) {
	path := filepath.Join(t.TempDir(), "openclaw.sqlite")
	must(t, os.WriteFile(path, []byte(strings.Repeat("not a database", 99)), 0o600))
	for _, path := range []string{path, path + "-missing", filepath.Dir(path)} {
		if _, err := ReadApprovals(t.Context(), path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
