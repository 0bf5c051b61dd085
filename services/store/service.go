package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
)

// Service is whose database to open.
type Service struct {
	// Name is "gateway" or "approver".
	Name       string
	Home       home.Dir
	Migrations fs.FS
	// Erasing asks for OpenErasing, and Certain is as in Postgres.
	Erasing, Certain bool
	Log              hclog.Logger
	// Waiting is told why Open waits, if it does.
	Waiting func(error)
}

func (s Service) file() string { return s.Home.Database(s.Name) }

func (s Service) marker() string { return s.Home.PostgresMarker(s.Name) }

func (s Service) fileMarker() string { return s.Home.SQLiteMarker(s.Name) }

func (s Service) postgres() Postgres {
	p := Postgres{URL: os.Getenv(home.DatabaseVariable), Schema: "reins_" + s.Name, Migrations: s.Migrations, Certain: s.Certain, Log: s.Log}
	if exists(s.marker()) {
		p.IfEmpty = fmt.Errorf("it has no tables of the %s, though this home has used PostgreSQL: check $%s, or delete %s to start afresh", s.Name, home.DatabaseVariable, s.marker())
	}
	return p
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// checkFile fails if the SQLite file that this home has used is gone.
func (s Service) checkFile() error {
	file, err := os.Stat(s.file())
	if exists(s.fileMarker()) && (errors.Is(err, fs.ErrNotExist) || err == nil && file.Size() == 0) {
		return fmt.Errorf("%s is missing or empty: put it back, use `reins restore` in a new home, or delete %s to start afresh", s.file(), s.fileMarker())
	}
	return nil
}

// checkChoice refuses a change from one database to the other, or to an empty one, since keys, revocations and decisions would be left behind.
func (s Service) checkChoice() error {
	switch url, lost := s.postgres().URL, s.checkFile(); {
	case lost != nil:
		return lost
	case url == "" && exists(s.marker()):
		return fmt.Errorf("this state is in PostgreSQL: set $%s, or delete %s to start afresh with SQLite", home.DatabaseVariable, s.marker())
	case url != "" && exists(s.file()):
		return fmt.Errorf("$%s is set, and the state is in %s: run `reins move-database`", home.DatabaseVariable, s.file())
	}
	return nil
}

// Open opens the PostgreSQL database that the environment names, or else the home's SQLite file. It waits for a server that is away.
func (s Service) Open(ctx context.Context, address string, silence time.Duration) (*DB, error) {
	p, marker := s.postgres(), s.fileMarker()
	var db *DB
	err := s.checkChoice()
	switch {
	case p.URL == "" && address != "":
		err = fmt.Errorf("$%s is set, and replicas need PostgreSQL: set $%s too", home.ReplicaVariable, home.DatabaseVariable)
	case err != nil:
	case p.URL != "":
		p.Address, p.Silence, marker = address, silence, s.marker()
		db, err = awaitPostgres(ctx, p, s.Waiting)
	case s.Erasing:
		db, err = OpenErasing(ctx, s.file(), s.Migrations)
	default:
		db, err = Open(ctx, s.file(), s.Migrations)
	}
	if err != nil || exists(marker) {
		return db, err
	} else if err := home.WriteFile(marker, nil); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Move copies the home's SQLite database to PostgreSQL, and sets the file aside. The service must not be running.
func (s Service) Move(ctx context.Context) error {
	p := s.postgres()
	switch lost := s.checkFile(); {
	case p.URL == "":
		return fmt.Errorf("set $%s to the database to move to", home.DatabaseVariable)
	case lost != nil:
		return lost
	case !exists(s.file()) && exists(s.marker()):
		fmt.Printf("The %s's state is in PostgreSQL already.\n", s.Name)
		return nil
	case !exists(s.file()):
		return fmt.Errorf("there is no %s to move", s.file())
	}
	rows, err := Copy(ctx, s.file(), p)
	if errors.Is(err, errInUse) && exists(s.marker()) {
		return fmt.Errorf("this home's state is in PostgreSQL, and %s is there too: if an interrupted move left it, rename it to %[1]s.moved and delete any %[2]s", s.file(), s.fileMarker())
	} else if err == nil {
		err = home.WriteFile(s.marker(), nil)
	}
	if err == nil {
		err = os.RemoveAll(s.fileMarker())
	}
	if err == nil {
		err = os.Rename(s.file(), s.file()+".moved")
	}
	if err == nil {
		fmt.Printf("Moved %d rows of the %s. The old file is now %s.moved.\n", rows, s.Name, s.file())
	}
	return err
}
