// Package sandbox is what the gateway, the host inside a sandbox and the CLI
// agree on: paths, the credential, and the record of a running sandbox.
package sandbox

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/home"
)

// Flag is the only argument of reins-node inside a sandbox.
const Flag = "--inside-sandbox"

// RelayFlag is the only argument of the reins-node that lends a container's host its stdin and stdout.
const RelayFlag = "--relay"

// Listening is what a container's host prints once it takes relays.
const Listening = "listening\n"

// SetupPatience bounds sandbox.docker.setupCommand.
const SetupPatience = 10 * time.Minute

// Threads count as processes. Under a limit the host starts SpareThreads early, and with its helpers has about HostThreads.
const (
	SpareThreads = 16
	HostThreads  = 40
)

// Paths inside a sandbox.
const (
	Workspace = "/workspace"
	// AgentWorkspace is the real one, when it is read-only.
	AgentWorkspace = "/agent"
	UserHome       = "/home/sandbox"
	// Reserved holds the rest.
	Reserved = "/run/reins"
	Program  = "/run/reins/reins-node"
	LinkDir  = "/run/reins/link"
	// HostScratch holds output. Commands can write there, so nothing in it is trusted.
	HostScratch = "/run/reins/host"
	HostHome    = HostScratch + "/state"
)

// Socket is the gateway's, in LinkDir.
const Socket = "gateway.sock"

// stopPatience is how long a sandbox gets to end its commands and report them.
const stopPatience = 7 * time.Second

// Credential is what the host reads from its stdin.
type Credential struct {
	ID                      string
	Roots, Certificate, Key []byte
	ApproverKey             ed25519.PublicKey
	// HasAllowHosts is fixed for a sandbox's life.
	HasAllowHosts bool
	// Env is added to the host's, and Setup runs before any command.
	Env   []string
	Setup string
	// OutputBytes bounds the output that it keeps.
	OutputBytes int64
	// GuardedDirs are on disks that no command may fill.
	GuardedDirs []string
	// ProcessLimit says that it may run out of processes.
	ProcessLimit bool
	// Container is set in one.
	Container *Expectation
}

// Expectation is what a container's host checks before it runs anything.
type Expectation struct {
	Limits []cgroups.Limit
	// Mounts has each target's FileID, which counts if Boot is the container's too.
	Mounts map[string]string
	Boot   string
}

// Record describes a sandbox that was started.
type Record struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Owner says who shares it, as in "agent main".
	Owner string `json:"owner"`
	// Agents are those that have used it.
	Agents          []string `json:"agents"`
	Backend         string   `json:"backend"`
	WorkspaceAccess string   `json:"workspaceAccess"`
	// Workspace is the folder that it sees as its own.
	Workspace string    `json:"workspace"`
	StartedAt time.Time `json:"startedAt"`
	// Writable has the folders of the user's that it can change.
	Writable []string `json:"writable,omitempty"`
	// Container is set for one. The rest is bubblewrap's.
	Container *Container `json:"container,omitempty"`
	Cgroups   []string   `json:"cgroups,omitempty"`
	// Pid is of its first process, and Birth tells that from a later one with the same pid.
	Pid   int    `json:"pid"`
	Birth string `json:"birth"`
}

// Dir holds the records, and in link/ the socket.
func Dir(dir home.Dir) string { return filepath.Join(dir.Run(), "sandboxes") }

func (r Record) path(dir home.Dir) string { return filepath.Join(Dir(dir), r.ID+".json") }

// Began notes the first process of a sandbox that has just started.
func (r *Record) Began(pid int) {
	r.Pid, r.Birth = pid, birth(pid)
}

// Save stores the record.
func (r Record) Save(dir home.Dir) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return home.WriteFile(r.path(dir), data)
}

// Alive reports whether the sandbox still runs. For a container it asks the engine.
func (r Record) Alive() bool {
	if r.Container != nil {
		running, _ := r.Container.Running(context.Background())
		return running
	}
	return r.Birth != "" && birth(r.Pid) == r.Birth
}

// List returns the sandboxes that have not been stopped, dead ones too.
func List(dir home.Dir) []Record {
	entries, _ := os.ReadDir(Dir(dir))
	records := []Record{}
	for _, entry := range entries {
		if record, found := read(filepath.Join(Dir(dir), entry.Name())); found && entry.Name() == record.ID+".json" {
			records = append(records, record)
		}
	}
	return records
}

func read(path string) (record Record, found bool) {
	data, _ := os.ReadFile(path)
	found = json.Unmarshal(data, &record) == nil
	return record, found
}

// Stop ends a sandbox with all that runs in it, and removes its record.
func (r Record) Stop(ctx context.Context, dir home.Dir) error {
	end := r.kill
	if r.Container != nil {
		end = r.Container.remove
	}
	if err := end(ctx); err != nil {
		return fmt.Errorf("sandbox %s may not have stopped (if you know that it has, delete %s): %w", r.ID, r.path(dir), err)
	}
	// The gateway may have started it again already.
	if now, found := read(r.path(dir)); found && now.StartedAt.Equal(r.StartedAt) {
		if err := os.Remove(r.path(dir)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (r Record) kill(ctx context.Context) error {
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		// Found first, the handle can't come to mean another process.
		if process, err := os.FindProcess(r.Pid); err == nil && r.Alive() {
			_, _ = process.Signal(signal), process.Release()
		}
		for limit := time.Now().Add(stopPatience); r.Alive() && time.Now().Before(limit) && ctx.Err() == nil; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	if r.Alive() {
		return fmt.Errorf("pid %d still runs", r.Pid)
	}
	for _, cgroup := range r.Cgroups {
		// A process that has just died can keep it busy for a moment.
		for limit := time.Now().Add(stopPatience); errors.Is(syscall.Rmdir(cgroup), syscall.EBUSY) && time.Now().Before(limit); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return nil
}

// StopAll stops sandboxes side by side. One whose engine is down is no error, and keeps its record.
func StopAll(ctx context.Context, dir home.Dir, records []Record) (err error) {
	// An engine's program is large.
	results, turns := make(chan error), make(chan struct{}, 32)
	for _, record := range records {
		go func() {
			turns <- struct{}{}
			err := record.Stop(ctx, dir)
			if <-turns; errors.Is(err, errEngineDown) {
				err = nil
			}
			results <- err
		}()
	}
	for range records {
		err = errors.Join(err, <-results)
	}
	return err
}
