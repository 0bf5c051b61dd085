// Package testdb gives tests and the benchmark a real PostgreSQL server.
package testdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/services/store"
)

// ErrMissing says that PostgreSQL is not installed.
var ErrMissing = errors.New("needs PostgreSQL's initdb, on PATH or in /usr/lib/postgresql")

// Server is a private server on loopback.
type Server struct {
	// Address is its host and port.
	Address   string
	bin, dir  string
	databases atomic.Int32
}

// NewServer makes and starts one, with further settings as NAME=VALUE.
func NewServer(settings ...string) (*Server, error) {
	initdb, err := exec.LookPath("initdb")
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = found[len(found)-1]
	} else if err != nil {
		return nil, ErrMissing
	}
	// No other test listens on this address, so the port stays free while the server is down.
	free, err := net.Listen("tcp", fmt.Sprintf("127.0.77.%d:0", 1+os.Getpid()%250))
	if err != nil {
		return nil, err
	}
	s := &Server{Address: free.Addr().String(), bin: filepath.Dir(initdb)}
	if s.dir, err = os.MkdirTemp("", "reins-postgres-"); errors.Join(err, free.Close()) != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(s.Address)
	conf := fmt.Sprintf("listen_addresses='%s'\nport=%s\nunix_socket_directories=''\nmax_connections=500\n", host, port)
	for _, setting := range settings {
		conf += setting + "\n"
	}
	err = errors.Join(os.Chmod(s.dir, 0o777), s.run("initdb", "--no-sync", "--auth=trust", "--username=reins", "--encoding=UTF8", "--locale=C"))
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(s.dir, "data", "postgresql.auto.conf"), []byte(conf), 0o600), s.Start())
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

func (s *Server) run(program string, args ...string) error {
	argv := append([]string{filepath.Join(s.bin, program), "-D", filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root.
		argv = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	if said, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s: %w: %s%s", program, err, said, log)
	}
	return nil
}

// Program returns the path of one of the server's own, such as pg_dump.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// Start starts the server again.
func (s *Server) Start() error { return s.run("pg_ctl", "start", "--timeout=300", "--log", "log") }

// Crash stops the server as a failure would.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "--timeout=300", "--mode=immediate") }

// Close stops the server, if it runs, and removes its files.
func (s *Server) Close() error {
	_ = s.Crash()
	return os.RemoveAll(s.dir)
}

// NewDatabase returns the URL of an empty database.
func (s *Server) NewDatabase() (string, error) {
	ctx, url := context.Background(), "postgres://reins@"+s.Address+"/%s?sslmode=disable"
	conn, err := pgx.Connect(ctx, fmt.Sprintf(url, "postgres"))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	name := fmt.Sprint("reins", s.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	return fmt.Sprintf(url, name), err
}

// Start returns a server that ends with the test and a database on it, or skips the test.
func Start(t testing.TB) (server *Server, url string) {
	t.Helper()
	server, err := NewServer("fsync=off")
	if errors.Is(err, ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	if url, err = server.NewDatabase(); err != nil {
		t.Fatal(err)
	}
	return server, url
}

// Settings are those of a replica in a test, which a busy machine may stall for long.
func Settings(url, address string, migrations fs.FS) store.Postgres {
	return store.Postgres{URL: url, Schema: "test", Migrations: migrations, Address: address, Silence: time.Minute, Log: hclog.NewNullLogger()}
}

// Chosen reports whether the tests that work on either database are to use PostgreSQL.
func Chosen() bool { return os.Getenv("REINS_TEST_POSTGRES") != "" }

// Open returns a database of the chosen kind, which ends with the test.
func Open(t testing.TB, migrations fs.FS) (db *store.DB) {
	t.Helper()
	var err error
	if Chosen() {
		_, url := Start(t)
		db, err = store.OpenPostgres(t.Context(), Settings(url, "", migrations))
	} else {
		// The name has what a URL would misread.
		db, err = store.Open(t.Context(), filepath.Join(t.TempDir(), "a b?c#d%41.db"), migrations)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
