package daemon

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
)

// Database is what a service's program can do with its database in place of serving. The CLI links none, and has the program do it.
type Database interface {
	Check(context.Context) error
	Move(context.Context) error
	Backup(ctx context.Context, to home.Dir) error
	Restore(ctx context.Context, from home.Dir) error
}

const (
	checkFlag   = "check-database"
	moveFlag    = "move-database"
	backupFlag  = "backup-database"
	restoreFlag = "restore-database"
)

// WithDatabases lists the services that have one. In this order a backup misses no audit entry,
// since the approver forgets an entry only once the gateway has it.
func WithDatabases() []Service { return []Service{Approver, Gateway} }

// Main is the main function of a service that has a database.
func (s Service) Main(summary string, serve func(context.Context, *Instance) error, database func(*Instance) Database) {
	check := flag.Bool(checkFlag, false, "check that the database could be opened, and exit")
	move := flag.Bool(moveFlag, false, "move the state from SQLite to the PostgreSQL database in $"+home.DatabaseVariable+", and exit")
	backup := flag.String(backupFlag, "", "for reins backup: copy the database into this `folder`'s data/, and exit")
	restore := flag.String(restoreFlag, "", "for reins restore: take the database from this `folder`'s data/, and exit")
	s.Program(summary+"\n`reins up` starts it.\n", func(ctx context.Context, dir home.Dir) error {
		// Reading needs no lock.
		beside := &Instance{Home: dir, Log: hclog.NewNullLogger()}
		switch {
		case flag.NArg() > 0:
			return fmt.Errorf("unexpected argument %q: see --help", flag.Arg(0))
		case *check:
			return database(beside).Check(ctx)
		case *backup != "":
			to, err := filepath.Abs(*backup)
			if err != nil {
				return err
			}
			return database(beside).Backup(ctx, home.Dir(to))
		case *restore != "":
			from, err := filepath.Abs(*restore)
			if err != nil {
				return err
			}
			// Not Run, in which a service that runs apart would wait for a gateway.
			instance, err := s.Claim(ctx, dir, beside.Log)
			if err != nil {
				return err
			}
			defer instance.Close()
			return database(instance).Restore(ctx, home.Dir(from))
		case *move:
			return s.Run(ctx, dir, func(ctx context.Context, instance *Instance) error { return database(instance).Move(ctx) })
		}
		// Being stopped while it waits for its database is no failure.
		if err := s.Run(ctx, dir, serve); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
}

// HasDatabase reports whether the service has kept its state in, or from, a home.
func (s Service) HasDatabase(dir home.Dir) bool {
	return dir.HasDatabase(strings.TrimPrefix(string(s), "reins-"))
}

// CheckDatabase fails if the service, which must not be running, could not open its database.
func (s Service) CheckDatabase(ctx context.Context, dir home.Dir) error {
	_, err := s.ask(ctx, dir, nil, "--"+checkFlag)
	return err
}

// CheckBackup is CheckDatabase for a backup, which is in SQLite whatever the environment says.
func (s Service) CheckBackup(ctx context.Context, backup home.Dir) error {
	_, err := s.ask(ctx, backup, []string{home.DatabaseVariable + "="}, "--"+checkFlag)
	return err
}

// BackUpDatabase copies the database of a service that may be running.
func (s Service) BackUpDatabase(ctx context.Context, dir, to home.Dir) error {
	_, err := s.ask(ctx, dir, nil, "--"+backupFlag, string(to))
	return err
}

// RestoreDatabase gives a service that has no database that of a backup.
func (s Service) RestoreDatabase(ctx context.Context, dir, from home.Dir) error {
	_, err := s.ask(ctx, dir, nil, "--"+restoreFlag, string(from))
	return err
}

// MoveDatabases has the gateway and the approver, which must not be running, move their state to PostgreSQL.
func MoveDatabases(ctx context.Context, dir home.Dir) error {
	return WhileStopped(ctx, dir, func() error {
		for _, s := range []Service{Gateway, Approver} {
			said, err := s.ask(ctx, dir, nil, "--"+moveFlag)
			if err != nil {
				return fmt.Errorf("%w\n%s has not moved its state, which is as it was", err, s)
			}
			fmt.Println(said)
		}
		return nil
	})
}

// WhileStopped makes a change that needs the gateway and the approver stopped, and keeps the CLI from starting them meanwhile.
func WhileStopped(ctx context.Context, dir home.Dir, change func() error) error {
	return exclusively(ctx, dir, func() error {
		for _, s := range []Service{Gateway, Approver} {
			if s.Running(dir) {
				return fmt.Errorf("%s is running: stop it first, with `reins down`", s)
			}
		}
		return change()
	})
}

// Version asks the program that would be started.
func (s Service) Version(ctx context.Context, dir home.Dir) (string, error) {
	said, err := s.ask(ctx, dir, nil, "--version")
	return strings.TrimPrefix(said, string(s)+" "), err
}

// ask runs the service's program for one job, and returns what it prints.
func (s Service) ask(ctx context.Context, dir home.Dir, env []string, args ...string) (string, error) {
	program, err := s.program()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(append(os.Environ(), env...), home.Variable+"="+string(dir), "REINS_LOG_FORMAT=text")
	said, err := cmd.Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && len(exit.Stderr) > 0 {
		return "", errors.New(string(bytes.TrimSpace(exit.Stderr)))
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", program, err)
	}
	return string(bytes.TrimSpace(said)), nil
}
