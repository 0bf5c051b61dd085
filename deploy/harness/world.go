package harness

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

// patience is how long a test waits for what should happen. It is no measure of speed.
const patience = 90 * time.Second

// World is a stack that belongs to a test. It starts on first use.
type World struct {
	*stack.Stack
	T *testing.T
	// Placement is added to the arguments of each exec, to choose a host.
	Placement Args
	// HTTP reaches the HTTP door.
	HTTP *http.Client
	// KeepAlive lets calls share a connection, which one that meets a restart must not.
	KeepAlive bool

	door *door
}

// door is what the views of one stack share.
type door struct {
	mu     sync.Mutex
	url    string
	tokens map[string]string
}

// New returns a world that ends with the test, and fails it if a service raced or panicked.
func New(t *testing.T) *World {
	t.Helper()
	s, err := stack.New(bin)
	if err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "GORACE=atexit_sleep_ms=0")
	if postgres != nil {
		url, err := postgres.NewDatabase()
		if err != nil {
			t.Fatal(err)
		}
		s.Env = append(s.Env, home.DatabaseVariable+"="+url)
	}
	t.Cleanup(func() {
		if _, err := s.Reins("down"); err != nil {
			t.Error(err)
		}
		logs, _ := filepath.Glob(filepath.Join(s.Home, "logs", "*"))
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic")) {
				t.Errorf("%s:\n%s", filepath.Base(path), log)
			} else if t.Failed() {
				t.Logf("%s:\n%s", filepath.Base(path), log)
			}
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return &World{Stack: s, T: t, HTTP: http.DefaultClient, door: &door{tokens: map[string]string{}}}
}

// UseSQLite keeps the state of a stack that has not started in its home, whichever database the tests have chosen.
func (w *World) UseSQLite() {
	w.Env = slices.DeleteFunc(w.Env, func(pair string) bool { return strings.HasPrefix(pair, home.DatabaseVariable+"=") })
}

// Database opens the tables of "gateway" or "approver", for a test that must go behind the service's back.
func (w *World) Database(service string) *sql.DB {
	w.T.Helper()
	driver, source := "sqlite", filepath.Join(w.Home, "data", service+".db")+"?_pragma=busy_timeout(60000)"
	for _, pair := range w.Env {
		if url, found := strings.CutPrefix(pair, home.DatabaseVariable+"="); found {
			driver, source = "pgx", url+"&search_path=reins_"+service
		}
	}
	db, err := sql.Open(driver, source)
	w.Must(err)
	return db
}

// For returns a view of the same stack for a subtest.
func (w *World) For(t *testing.T) *World {
	view := *w
	view.T = t
	return &view
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Config writes reins.json.
func (w *World) Config(text string) { w.Must(w.Configure(text)) }

// Rules writes exec-approvals.json.
func (w *World) Rules(text string) {
	w.Must(os.WriteFile(filepath.Join(w.Home, "exec-approvals.json"), []byte(text), 0o644))
}

// CLI runs a command that must succeed, and returns its stdout, trimmed.
func (w *World) CLI(args ...string) string {
	w.T.Helper()
	stdout, err := w.Reins(args...)
	w.Must(err)
	return stdout
}

// Exit is how a run of the CLI ended.
type Exit struct {
	Code           int
	Stdout, Stderr string
}

// Try runs the CLI, which may fail.
func (w *World) Try(stdin io.Reader, args ...string) Exit {
	w.T.Helper()
	var stdout, stderr strings.Builder
	cmd := w.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			w.T.Fatal(err)
		}
	}
	return Exit{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// State returns `reins status`.
func (w *World) State() stack.Status {
	w.T.Helper()
	status, err := w.Status()
	w.Must(err)
	return status
}

// Up starts what is not running.
func (w *World) Up() {
	w.T.Helper()
	w.CLI("up")
	url := w.State().Gateway.HTTP
	w.door.mu.Lock()
	defer w.door.mu.Unlock()
	w.door.url = url
}

// URL returns the base of the HTTP door.
func (w *World) URL() string {
	w.T.Helper()
	w.door.mu.Lock()
	url := w.door.url
	w.door.mu.Unlock()
	if url == "" {
		w.Up()
		return w.URL()
	}
	return url
}

// Token returns an agent's bearer token.
func (w *World) Token(agent string) string {
	w.T.Helper()
	w.door.mu.Lock()
	defer w.door.mu.Unlock()
	if w.door.tokens[agent] == "" {
		w.door.tokens[agent] = w.CLI("token", "create", "--agent", agent)
	}
	return w.door.tokens[agent]
}

// GRPC returns a Go client for the agent main.
func (w *World) GRPC() *client.Client {
	w.T.Helper()
	w.URL()
	gateway, err := w.Client(w.T.Context(), "main")
	w.Must(err)
	w.T.Cleanup(func() { _ = gateway.Close() })
	return gateway
}

// Signal signals one of the stack's processes.
func (w *World) Signal(pid int, signal os.Signal) {
	w.T.Helper()
	if pid <= 0 {
		w.T.Fatal("no such process")
	}
	process, err := os.FindProcess(pid)
	w.Must(err)
	w.Must(process.Signal(signal))
}

// Crash kills a service as `kill -9` does, and waits for its end.
func (w *World) Crash(service daemon.Service) {
	w.T.Helper()
	dir := home.Dir(w.Home)
	pid := service.Info(dir).Pid
	w.Signal(pid, os.Kill)
	// A waiting client may have started the next one already.
	w.Await(string(service)+" to end", func() bool { return !service.Running(dir) || service.Info(dir).Pid != pid })
}

// Await waits for a condition.
func (w *World) Await(what string, holds func() bool) {
	w.T.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Path returns a path in the workspace.
func (w *World) Path(name string) string { return filepath.Join(w.Workspace, name) }

// Write makes a file in the workspace, which commands may change whichever user they run as.
func (w *World) Write(name, content string) {
	w.T.Helper()
	dir := filepath.Dir(w.Path(name))
	w.Must(errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)))
	w.Must(errors.Join(os.WriteFile(w.Path(name), []byte(content), 0o666), os.Chmod(w.Path(name), 0o666)))
}

// Read returns a file of the workspace, or "" if there is none.
func (w *World) Read(name string) string {
	data, _ := os.ReadFile(w.Path(name))
	return string(data)
}

// Absent fails the test if a file is in the workspace.
func (w *World) Absent(name string) {
	w.T.Helper()
	if _, err := os.Lstat(w.Path(name)); err == nil {
		w.T.Errorf("%s exists", name)
	}
}

// Need skips the test unless a program is installed, and returns its path.
func Need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs %s", program)
	}
	return path
}
