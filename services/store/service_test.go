package store_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func newService(t *testing.T, url string) store.Service {
	t.Helper()
	t.Setenv(home.DatabaseVariable, url)
	s := store.Service{Name: "test", Home: home.Dir(t.TempDir()), Migrations: first, Log: hclog.NewNullLogger()}
	if err := s.Home.Create(); err != nil {
		t.Fatal(err)
	}
	return s
}

// wantLossRefused requires that a service does not begin anew after lose, until the marker that its error names is deleted.
func wantLossRefused(t *testing.T, s store.Service, marker string, lose func() error) {
	t.Helper()
	if err := errors.Join(must(s.Open(t.Context(), "", time.Minute)).Close(), s.Check(t.Context()), lose()); err != nil {
		t.Fatal(err)
	}
	// A refusal must leave nothing that passes for the database.
	for range 2 {
		_, opening := s.Open(t.Context(), "", time.Minute)
		for _, err := range []error{opening, s.Check(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), "delete "+marker) {
				t.Fatalf("got %v", err)
			}
		}
	}
	if err := errors.Join(os.Remove(marker), must(s.Open(t.Context(), "", time.Minute)).Close()); err != nil {
		t.Fatal(err)
	}
}

func TestALostFileIsNotReplacedInSilence(t *testing.T) {
	s := newService(t, "")
	file, marker := s.Home.Database(s.Name), s.Home.SQLiteMarker(s.Name)
	wantLossRefused(t, s, marker, func() error { return os.Remove(file) })
	wantLossRefused(t, s, marker, func() error { return os.Truncate(file, 0) })
}

func TestAnEmptyPostgresIsNotTakenForTheUsedOne(t *testing.T) {
	server, url := testdb.Start(t)
	s := newService(t, url)
	wantLossRefused(t, s, s.Home.PostgresMarker(s.Name), func() error {
		other, err := server.NewDatabase()
		t.Setenv(home.DatabaseVariable, other)
		return err
	})
}

func TestMoveRefusesALostFileAndExplainsAnInterruptedMove(t *testing.T) {
	_, url := testdb.Start(t)
	s := newService(t, "")
	file := s.Home.Database(s.Name)
	if err := errors.Join(must(s.Open(t.Context(), "", time.Minute)).Close(), os.Rename(file, file+".away"), os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv(home.DatabaseVariable, url)
	if err := s.Move(t.Context()); err == nil || !strings.Contains(err.Error(), "missing or empty") {
		t.Fatalf("with an emptied file: %v", err)
	}
	if err := errors.Join(os.Rename(file+".away", file), s.Move(t.Context()), os.Rename(file+".moved", file)); err != nil {
		t.Fatal(err)
	}
	if err := s.Move(t.Context()); err == nil || !strings.Contains(err.Error(), "rename it to "+file+".moved") {
		t.Fatalf("before the file was set aside: %v", err)
	}
}
