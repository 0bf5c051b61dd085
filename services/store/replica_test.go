package store_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// replicas starts them together, on a database that has yet to be migrated.
func replicas(t *testing.T, url string, count int) []*store.DB {
	dbs, errs := make([]*store.DB, count), make([]error, count)
	var starting sync.WaitGroup
	for i := range dbs {
		starting.Go(func() {
			dbs[i], errs[i] = store.OpenPostgres(t.Context(), testdb.Settings(url, fmt.Sprint("replica", i), first))
		})
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	for _, db := range dbs {
		t.Cleanup(func() { _ = db.Close() })
	}
	return dbs
}

func TestReplicasTakeTurnsAndSeeEachOthersChanges(t *testing.T) {
	_, url := testdb.Start(t)
	dbs := replicas(t, url, 3)
	counts := make([]atomic.Int64, len(dbs))
	for i, db := range dbs {
		if err := db.Follow(t.Context(), "a", func(ctx context.Context, _ string) error {
			found, err := db.Query(ctx, store.SQL(`SELECT COUNT(*) FROM a WHERE n > 0`), store.Value[int64])
			if err == nil {
				counts[i].Store(found[0])
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	var writers sync.WaitGroup
	for i, db := range dbs {
		for range 10 {
			writers.Go(func() {
				var next int64
				// From a stale copy, this would be a duplicate.
				if err := db.Exclusively("a", func() error {
					next = counts[i].Load() + 1
					_, err := db.Write(store.SQL(`INSERT INTO a VALUES ($1)`, next).Announcing("a", "key"))
					return err
				}); err != nil {
					t.Error(err)
				}
				for other := range counts {
					if got := counts[other].Load(); got < next {
						t.Errorf("replica %d has %d rows after change %d was acknowledged", other, got, next)
					}
				}
			})
			writers.Go(func() {
				if _, err := db.Write(store.SQL(`INSERT INTO a SELECT COALESCE(MIN(n), 0) - 1 FROM a WHERE n < 0`).InTurn("negative")); err != nil {
					t.Error(err)
				}
			})
		}
	}
	writers.Wait()
}

func TestAReplicaThatLostItsLockIsReplacedAndFenced(t *testing.T) {
	_, url := testdb.Start(t)
	dbs := replicas(t, url, 2)
	owner, other := dbs[0].Replica(), dbs[1].Replica()
	if !must(owner.Claim("x")) || must(other.Claim("x")) || !must(owner.Claim("x")) {
		t.Fatal("a claim must have one owner")
	}
	serving, stop := dbs[0].Serving(t.Context())
	defer stop()
	// A replica takes its lock back at once, so its session must be ended again and again.
	await(t, "the takeover", func() bool {
		must(dbs[1].Query(t.Context(), store.SQL(`SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND classid::BIGINT << 32 | objid::BIGINT = $1 AND pid IN (SELECT pid FROM pg_stat_activity WHERE query NOT LIKE 'DELETE%' AND query NOT LIKE '%notify%')`, owner.ID), store.Value[bool]))
		return must(other.Claim("x"))
	})
	await(t, "the fence", func() bool { return errors.Is(context.Cause(serving), store.ErrFenced) })
	if _, err := dbs[0].Write(store.SQL(`INSERT INTO a VALUES (1)`)); !store.Unreachable(err) {
		t.Errorf("a fenced replica's write: %v", err)
	}
}

func TestAnOutageTakesNoClaim(t *testing.T) {
	server, url := testdb.Start(t)
	dbs := replicas(t, url, 2)
	must(dbs[0].Replica().Claim("x"))
	if err := server.Crash(); err != nil {
		t.Fatal(err)
	}
	_, writeErr := dbs[0].Write(store.SQL(`INSERT INTO a VALUES (1)`))
	_, readErr := dbs[0].Query(t.Context(), store.SQL(`SELECT n FROM a`), store.Value[int])
	if !store.Unreachable(writeErr) || !store.Unreachable(readErr) {
		t.Errorf("in the outage: %v, %v", writeErr, readErr)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	for i, db := range dbs {
		await(t, "a write", func() bool {
			_, err := db.Write(store.SQL(`INSERT INTO a VALUES ($1)`, i))
			return err == nil
		})
	}
	if must(dbs[1].Replica().Claim("x")) {
		t.Error("the claim was lost")
	}
}

// cable passes connections on to an address. While cut is set, nothing passes and neither end hears of it.
func cable(t *testing.T, to string, cut *atomic.Bool) (address string, unplug func()) {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	plugged, unplug := context.WithCancel(t.Context())
	context.AfterFunc(plugged, func() { _ = listener.Close() })
	pass := func(from, to net.Conn) {
		context.AfterFunc(plugged, func() { _ = from.Close() })
		for buffer := make([]byte, 4096); ; {
			size, err := from.Read(buffer)
			if cut.Load() {
				return
			} else if _, _ = to.Write(buffer[:size]); err != nil {
				_ = to.Close()
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(plugged, "tcp", to); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return listener.Addr().String(), unplug
}

func TestAReplicaThatFallsSilentInAChangeBlocksNoOther(t *testing.T) {
	t.Parallel()
	server, url := testdb.Start(t)
	other := replicas(t, url, 1)[0]
	var cut atomic.Bool
	address, unplug := cable(t, server.Address, &cut)
	settings := testdb.Settings(strings.Replace(url, server.Address, address, 1), "silent", first)
	settings.Silence = 12 * time.Second
	silent := must(store.OpenPostgres(t.Context(), settings))
	defer silent.Close()
	defer unplug()
	_ = silent.Exclusively("a", func() error {
		cut.Store(true)
		await(t, "the other's change", func() bool { return other.Exclusively("a", func() error { return nil }) == nil })
		unplug()
		return nil
	})
	if !cut.Load() {
		t.Error("the first change did not begin")
	}
}

func TestAServerThatOnlyReadsIsPassedOver(t *testing.T) {
	t.Parallel()
	standby, standbyURL := testdb.Start(t)
	primary, url := testdb.Start(t)
	conn := must(pgx.Connect(t.Context(), standbyURL))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), `ALTER ROLE CURRENT_USER SET default_transaction_read_only = on`))
	db := replicas(t, strings.Replace(url, primary.Address, standby.Address+","+primary.Address, 1), 1)[0]
	must(db.Write(store.SQL(`INSERT INTO a VALUES (1)`)))
}

func TestAUserNeedsOnlyItsOwnSchema(t *testing.T) {
	_, url := testdb.Start(t)
	conn := must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), `CREATE USER own; CREATE USER other; CREATE SCHEMA test AUTHORIZATION own`))
	replicas(t, strings.Replace(url, "reins@", "own@", 1), 1)
	_, err := store.OpenPostgres(t.Context(), testdb.Settings(strings.Replace(url, "reins@", "other@", 1), "other", first))
	if err == nil || !strings.Contains(err.Error(), "the user other may not use the schema test") {
		t.Errorf("another user: %v", err)
	}
}

func TestAReplicaThatMissedACallIsAskedAgain(t *testing.T) {
	_, url := testdb.Start(t)
	deaf := replicas(t, url, 1)[0]
	listener := must(deaf.Query(t.Context(), store.SQL(`SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%'`), store.Value[int]))
	settings := testdb.Settings(url, "caller", first)
	settings.Silence = time.Hour
	caller := must(store.OpenPostgres(t.Context(), settings))
	defer caller.Close()
	for _, pid := range listener {
		must(caller.Query(t.Context(), store.SQL(`SELECT pg_terminate_backend($1)`, pid), store.Value[bool]))
	}
	var settled atomic.Bool
	go func() { settled.Store(caller.Replica().Settle() == nil) }()
	await(t, "the answer", settled.Load)
}

func TestAServiceWithoutAnAddressIsAlone(t *testing.T) {
	_, url := testdb.Start(t)
	alone := must(store.OpenPostgres(t.Context(), testdb.Settings(url, "", first)))
	for _, address := range []string{"", "replica"} {
		if _, err := store.OpenPostgres(t.Context(), testdb.Settings(url, address, first)); err == nil || !strings.Contains(err.Error(), "another process") {
			t.Errorf("beside it, with the address %q: %v", address, err)
		}
	}
	_ = alone.Close()
	replicas(t, url, 1)
	if _, err := store.OpenPostgres(t.Context(), testdb.Settings(url, "", first)); err == nil {
		t.Error("it started beside a replica")
	}
}

func TestCopyKeepsEveryValue(t *testing.T) {
	_, url := testdb.Start(t)
	tables := fstest.MapFS{"0001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (n SMALLINT PRIMARY KEY, b BOOLEAN, d BYTEA, s TEXT);\nINSERT INTO a (n) VALUES (0);")}}
	path := filepath.Join(t.TempDir(), "db")
	dump := func(db *store.DB) string {
		defer db.Close()
		return fmt.Sprint(must(db.Query(t.Context(), store.SQL(`SELECT n || COALESCE(s, '-') || COALESCE(LENGTH(d), -1) ||
			CASE WHEN b THEN 'yes' WHEN NOT b THEN 'no' ELSE '-' END FROM a ORDER BY n`), store.Value[string])))
	}
	from := must(store.Open(t.Context(), path, tables))
	const insert = `INSERT INTO a VALUES ($1, $2, $3, $4)`
	must(from.Write(store.SQL(insert, 1, true, []byte{0, 255}, "é"), store.SQL(insert, 2, false, []byte{}, "")))
	want, to := dump(from), testdb.Settings(url, "", tables)
	if rows := must(store.Copy(t.Context(), path, to)); rows != 3 {
		t.Errorf("%d rows", rows)
	}
	if got := dump(must(store.OpenPostgres(t.Context(), to))); got != want || want != "[0--1- 1é2yes 20no]" {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := store.Copy(t.Context(), path, to); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second copy: %v", err)
	}
}

func TestACollationThatMisordersIDsIsRefused(t *testing.T) {
	server, url := testdb.Start(t)
	conn := must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	for locale, refused := range map[string]bool{"da": true, "en": false} {
		must(conn.Exec(t.Context(), "CREATE DATABASE "+locale+" TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE '"+locale+"'"))
		db, err := store.OpenPostgres(t.Context(), testdb.Settings("postgres://reins@"+server.Address+"/"+locale, "", first))
		if err == nil {
			err = db.Close()
		}
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "collation") {
			t.Errorf("%s: %v", locale, err)
		}
	}
}
