package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func TestABackupKeepsEachValueAndItsFormat(t *testing.T) {
	server, _ := testdb.Start(t)
	old := fstest.MapFS{"0001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (n BIGINT PRIMARY KEY, b BYTEA, t TEXT, f BOOLEAN);")}}
	upgraded := maps.Clone(old)
	upgraded["0002_b.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nUPDATE a SET n = n + 100;")}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	newHome := func() home.Dir {
		dir := home.Dir(t.TempDir() + "/a b?c#d%41")
		must(dir.Create())
		return dir
	}
	newService := func(onPostgres bool) store.Service {
		url, err := server.NewDatabase()
		if must(err); !onPostgres {
			url = ""
		}
		t.Setenv(home.DatabaseVariable, url)
		return store.Service{Name: "test", Home: newHome(), Migrations: old, Log: hclog.NewNullLogger()}
	}
	for _, fromPostgres := range []bool{false, true} {
		source, saved := newService(fromPostgres), newHome()
		db, err := source.Open(t.Context(), "", time.Minute)
		must(err)
		const insert = `INSERT INTO a VALUES ($1, $2, $3, $4)`
		_, err = db.Write(store.SQL(insert, 1, nil, nil, nil), store.SQL(insert, 2, []byte{}, "", false), store.SQL(insert, 3, []byte{0, 255}, "007", true))
		// The programs may have been upgraded while the service runs.
		source.Migrations = upgraded
		must(errors.Join(err, source.Backup(t.Context(), saved), db.Close(), source.Check(t.Context())))

		target := newService(!fromPostgres)
		target.Migrations = upgraded
		must(target.Restore(t.Context(), saved))
		db, err = target.Open(t.Context(), "", time.Minute)
		must(err)
		for n, condition := range []string{`b IS NULL AND t IS NULL AND f IS NULL`, `LENGTH(b) = 0 AND t = '' AND NOT f`, `LENGTH(b) = 2 AND t = '007' AND f`} {
			found, err := db.Query(t.Context(), store.SQL(`SELECT n FROM a WHERE `+condition), store.Value[int])
			if err != nil || fmt.Sprint(found) != fmt.Sprint([]int{101 + n}) {
				t.Errorf("from PostgreSQL: %v; %s: %v, %v", fromPostgres, condition, found, err)
			}
		}
		must(db.Close())
		if err := target.Restore(t.Context(), saved); err == nil || !strings.Contains(err.Error(), "already") {
			t.Errorf("restoring over a database: %v", err)
		}
		target.Migrations = old
		if _, err := target.Open(t.Context(), "", time.Minute); err == nil || !errors.Is(target.Check(t.Context()), home.ErrNewer) {
			t.Errorf("a newer format: %v, %v", err, target.Check(t.Context()))
		}
		if left, _ := os.ReadDir(saved.Data()); len(left) != 1 {
			t.Errorf("the backup has %v", left)
		}
	}
}
