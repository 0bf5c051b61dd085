// Package sandboxes starts jails with a host inside, and stops idle ones. They
// outlive the gateway, which trusts nothing that comes out of them.
package sandboxes

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// MaxOutputBytes bounds the output that one sandbox keeps, which is in memory.
const MaxOutputBytes = 256 << 20

const (
	startPatience = 20 * time.Second
	idleLifetime  = time.Hour
	// maxRunning bounds what conversations, which cost an agent nothing, can make the machine hold.
	maxRunning = 256
	// A certificate is good only while its sandbox runs, so it need not expire.
	certificateLifetime = 10 * 365 * 24 * time.Hour
)

// Manager has the running sandboxes.
type Manager struct {
	Home        home.Dir
	Authority   *identity.Authority
	ApproverKey func() (ed25519.PublicKey, error)
	Hosts       *hosts.Server
	Settings    func() *config.Config

	mu    sync.Mutex
	boxes map[string]*box
}

type box struct {
	// turn is held to start or stop it.
	turn sync.Mutex
	// These are under the manager's lock, and record changes only with the turn too.
	record sandbox.Record
	usedAt time.Time
	// callers counts those in Link.
	callers int
}

// Adopt takes over those that an earlier gateway started.
func (m *Manager) Adopt() {
	m.boxes = map[string]*box{}
	for _, record := range sandbox.List(m.Home) {
		m.boxes[record.ID] = &box{record: record, usedAt: time.Now()}
	}
}

func (m *Manager) record(id string) sandbox.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boxes[id]; b != nil {
		return b.record
	}
	return sandbox.Record{}
}

// Alive reports whether a sandbox runs.
func (m *Manager) Alive(id string) bool { return m.record(id).Alive() }

// Environment is what the commands of a request's sandbox inherit.
func (m *Manager) Environment(request Request) []string { return m.specOf(request).environment() }

// Link returns the link of a request's sandbox, which it starts if need be.
func (m *Manager) Link(ctx context.Context, request Request) (*hosts.Link, error) {
	if setting := request.Agent.Sandbox.Unsupported; setting != "" {
		return nil, rpc.Unavailable("%s, and this version has only bwrap sandboxes: nothing was run", setting)
	}
	s := m.specOf(request)
	id := s.id()
	m.mu.Lock()
	b := m.boxes[id]
	if b == nil && len(m.boxes) >= maxRunning {
		maps.DeleteFunc(m.boxes, func(_ string, b *box) bool { return b.callers == 0 && !b.record.Alive() })
	}
	if b == nil && len(m.boxes) < maxRunning {
		b = &box{}
		m.boxes[id] = b
	}
	if b == nil {
		m.mu.Unlock()
		return nil, rpc.Unavailable("there are %d sandboxes already: widen sandbox.scope, or end some with `reins sandbox recreate`", maxRunning)
	}
	b.usedAt, b.callers = time.Now(), b.callers+1
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		b.callers--
	}()

	b.turn.Lock()
	defer b.turn.Unlock()
	host := m.Hosts.Sandbox(id)
	if err := m.join(b, s.agentID); err != nil {
		return nil, rpc.Unavailable("the sandbox's record could not be written, and nothing was run: %v", err)
	} else if link := host.Link(); link != nil {
		return link, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if m.Alive(id) {
		if link, err := awaitLink(ctx, host); err == nil || m.Alive(id) {
			return link, err
		}
	}
	link, err := m.start(ctx, b, s, host)
	if _, worded := status.FromError(err); !worded {
		err = rpc.Unavailable("the sandbox could not start, and nothing was run: %v", err)
	}
	return link, err
}

// join notes that an agent uses a sandbox that was started for another.
func (m *Manager) join(b *box, agentID string) error {
	record := b.record
	if record.ID == "" || slices.Contains(record.Agents, agentID) {
		return nil
	}
	record.Agents = append(slices.Clone(record.Agents), agentID)
	if err := record.Save(m.Home); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	b.record = record
	return nil
}

// awaitLink gives up as soon as the sandbox has died.
func awaitLink(ctx context.Context, host *hosts.Host) (*hosts.Link, error) {
	for {
		bounded, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		link, err := host.AwaitLink(bounded)
		if cancel(); err == nil || ctx.Err() != nil || !host.Alive() {
			return link, err
		}
	}
}

func (m *Manager) start(ctx context.Context, b *box, s spec, host *hosts.Host) (*hosts.Link, error) {
	program, err := hostProgram()
	if err != nil {
		return nil, err
	}
	mounts, err := m.resolve(s, program)
	if err != nil {
		return nil, err
	}
	credential, err := m.credential(host.ID, s)
	if err != nil {
		return nil, err
	}
	said, err := launch(jail{program: program, linkDir: m.linkDir(), mounts: mounts, env: s.environment(), credential: credential, started: func(pid int) error {
		record := sandbox.Record{ID: host.ID.Name, Owner: s.owner, WorkspaceAccess: string(s.access), Workspace: mounts[0].Source, Agents: []string{s.agentID}, Backend: "bwrap"}
		record.Began(pid)
		err := record.Save(m.Home)
		m.mu.Lock()
		defer m.mu.Unlock()
		b.record = record
		return err
	}})
	if err != nil {
		return nil, err
	}
	defer said.Close()
	link, err := awaitLink(ctx, host)
	if err != nil && !host.Alive() {
		return nil, failure(said)
	}
	return link, err
}

func hostProgram() (string, error) {
	self, err := os.Executable()
	return filepath.Join(filepath.Dir(self), string(daemon.Host)), err
}

func (m *Manager) linkDir() string { return filepath.Join(sandbox.Dir(m.Home), "link") }

func (m *Manager) credential(id identity.ID, s spec) ([]byte, error) {
	credential := sandbox.Credential{ID: id.String(), Roots: m.Authority.Roots(), HasAllowHosts: s.network != ""}
	signer, key, err := identity.NewKey()
	if err != nil {
		return nil, err
	} else if credential.Certificate, err = m.Authority.Issue(id, signer.Public(), certificateLifetime); err != nil {
		return nil, err
	} else if credential.ApproverKey, err = m.ApproverKey(); err != nil {
		return nil, err
	}
	credential.Key = key
	return json.Marshal(credential)
}

// Prune stops those that have been idle for long. Their folders stay.
func (m *Manager) Prune(ctx context.Context, now time.Time) error {
	idle := func(id string, b *box) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return now.Sub(b.usedAt) > idleLifetime && m.Hosts.Sandbox(id).Running.Load() == 0
	}
	m.mu.Lock()
	all := make(map[string]*box, len(m.boxes))
	for id, b := range m.boxes {
		if all[id] = b; m.Hosts.Sandbox(id).Running.Load() > 0 {
			b.usedAt = now
		}
	}
	m.mu.Unlock()
	for id, b := range all {
		b.turn.Lock()
		var err error
		if idle(id, b) && b.record.ID != "" {
			err = b.record.Stop(ctx, m.Home)
		}
		m.mu.Lock()
		// A caller that came meanwhile has marked it as used, and starts it again.
		if err == nil && m.boxes[id] == b && now.Sub(b.usedAt) > idleLifetime && !b.record.Alive() {
			delete(m.boxes, id)
		}
		m.mu.Unlock()
		if b.turn.Unlock(); err != nil {
			return err
		}
	}
	return nil
}
