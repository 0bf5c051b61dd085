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

	"github.com/reins/reins/services/home"
)

// Flag is the only argument of reins-node inside a sandbox.
const Flag = "--inside-sandbox"

// Paths inside a sandbox.
const (
	Workspace = "/workspace"
	// AgentWorkspace is the real one, when it is read-only.
	AgentWorkspace = "/agent"
	UserHome       = "/home/sandbox"
	Program        = "/run/reins/reins-node"
	LinkDir        = "/run/reins/link"
	// HostHome holds output. Commands can write there, so nothing in it is trusted.
	HostHome = "/run/reins/host"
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
	Workspace string `json:"workspace"`
	// Pid is of its first process, and Birth tells that from a later one with the same pid.
	Pid       int       `json:"pid"`
	Birth     string    `json:"birth"`
	StartedAt time.Time `json:"startedAt"`
}

// Dir holds the records, and in link/ the socket.
func Dir(dir home.Dir) string { return filepath.Join(dir.Run(), "sandboxes") }

func (r Record) path(dir home.Dir) string { return filepath.Join(Dir(dir), r.ID+".json") }

// Began notes the first process of a sandbox that has just started.
func (r *Record) Began(pid int) {
	r.Version, r.Pid, r.Birth, r.StartedAt = 1, pid, birth(pid), time.Now().UTC()
}

// Save stores the record.
func (r Record) Save(dir home.Dir) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return home.WriteFile(r.path(dir), data)
}

// Alive reports whether the sandbox still runs.
func (r Record) Alive() bool { return r.Birth != "" && birth(r.Pid) == r.Birth }

// List returns the sandboxes that have not been stopped, dead ones too.
func List(dir home.Dir) []Record {
	entries, _ := os.ReadDir(Dir(dir))
	records := []Record{}
	for _, entry := range entries {
		var record Record
		data, _ := os.ReadFile(filepath.Join(Dir(dir), entry.Name()))
		if json.Unmarshal(data, &record) == nil && entry.Name() == record.ID+".json" {
			records = append(records, record)
		}
	}
	return records
}

// Stop ends a sandbox with all that runs in it, and removes its record.
func (r Record) Stop(ctx context.Context, dir home.Dir) error {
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
		return fmt.Errorf("sandbox %s (pid %d) did not stop", r.ID, r.Pid)
	}
	// The gateway may have started it again already.
	for _, now := range List(dir) {
		if now.ID == r.ID && !now.Alive() {
			if err := os.Remove(r.path(dir)); !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// StopAll stops sandboxes side by side.
func StopAll(ctx context.Context, dir home.Dir, records []Record) (err error) {
	results := make(chan error)
	for _, record := range records {
		go func() { results <- record.Stop(ctx, dir) }()
	}
	for range records {
		err = errors.Join(err, <-results)
	}
	return err
}
