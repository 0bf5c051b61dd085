package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"go.uber.org/goleak"

	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var first = fstest.MapFS{"0001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (n BIGINT PRIMARY KEY);")}}

func TestABadWriteFailsAloneAndWhole(t *testing.T) {
	db := testdb.Open(t, first)
	const insert = `INSERT INTO a VALUES ($1)`
	var writers sync.WaitGroup
	for n := range 100 {
		writers.Go(func() {
			if changed, err := db.WriteSynced(store.SQL(insert, n)); err != nil || changed != 1 {
				t.Errorf("write %d: %d, %v", n, changed, err)
			}
		})
		writers.Go(func() {
			if _, err := db.Write(store.SQL(insert, 1000+n), store.SQL(insert, 1000+n)); err == nil {
				t.Error("a duplicate was stored")
			}
		})
	}
	writers.Wait()
	if count, err := db.Query(t.Context(), store.SQL(`SELECT COUNT(*) FROM a`), store.Value[int]); err != nil || count[0] != 100 {
		t.Errorf("%v rows, %v", count, err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db, err := store.Open(t.Context(), path, fstest.MapFS{"0001_a.sql": first["0001_a.sql"], "0002_b.sql": {Data: []byte("-- +goose Up\nCREATE TABLE b (n BIGINT);")}})
	if err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	if _, err := store.Open(t.Context(), path, first); err == nil || !strings.Contains(err.Error(), "upgrade Reins") {
		t.Errorf("got %v", err)
	}
}

// Counting commits alone left large results to SQLite's own checkpoint, which stops the writer.
func TestLargeWritesAreCheckpointedBesideTheWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db, err := store.Open(t.Context(), path, fstest.MapFS{"0001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (data BYTEA);")}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for range 12 {
		if _, err := db.Write(store.SQL(`INSERT INTO a VALUES ($1)`, make([]byte, 1<<20))); err != nil {
			t.Fatal(err)
		}
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if file, err := os.Stat(path); err == nil && file.Size() > 4<<20 {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("the log was not moved into the database")
		}
	}
}
