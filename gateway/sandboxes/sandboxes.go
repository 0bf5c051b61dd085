// Package sandboxes starts jails with a host inside, and stops idle ones. They
// outlive the gateway, which trusts nothing that comes out of them.
package sandboxes

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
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
	startPatience  = 20 * time.Second
	enginePatience = time.Minute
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
	// Pods is nil outside Kubernetes.
	Pods *Pods

	// These are set by Adopt. The folders are resolved.
	state, userHome string
	door            *door
	backends        map[config.SandboxBackend]backend

	// writing is held to change the list of written folders.
	writing sync.Mutex

	mu    sync.Mutex
	boxes map[string]*box
}

type box struct {
	// turn is held to start or stop it.
	turn sync.Mutex
	// fresh is under the turn, and set from a start to the first link.
	fresh bool
	// These are under the manager's lock, and the first two change only with the turn too.
	record sandbox.Record
	// instance is nil before the first start.
	instance instance
	usedAt   time.Time
	// callers counts those in Link.
	callers int
}

func (b *box) alive() bool { return b.instance != nil && b.instance.alive() }

// stop is called with the turn held.
func (b *box) stop(ctx context.Context) error {
	if b.instance == nil {
		return nil
	}
	return b.instance.stop(ctx)
}

// Adopt comes first, and takes over those that an earlier gateway started.
func (m *Manager) Adopt() {
	userHome, _ := os.UserHomeDir()
	m.state, m.userHome, m.door, m.boxes = resolved(string(m.Home)), resolved(userHome), newDoor(), map[string]*box{}
	m.backends = map[config.SandboxBackend]backend{config.BackendBwrap: bwrap{m.Home}}
	for _, engine := range []config.SandboxBackend{config.BackendDocker, config.BackendPodman} {
		m.backends[engine] = containers{engine: string(engine), home: m.Home, door: m.door}
	}
	for _, record := range sandbox.List(m.Home) {
		if backend := m.backends[config.SandboxBackend(record.Backend)]; backend != nil {
			m.boxes[record.ID] = &box{record: record, instance: backend.adopt(record), usedAt: time.Now()}
		}
	}
}

// Listen returns the listener on which the hosts of all sandboxes arrive. Closing it leaves them running.
func (m *Manager) Listen() (net.Listener, error) {
	socket, err := bwrap{m.Home}.listen()
	if socket != nil {
		m.door.admitFrom(socket)
	}
	if err == nil && m.Pods != nil {
		if socket, err = net.Listen("tcp", m.Pods.cluster.Listen); err == nil {
			m.door.admitFrom(socket)
		}
	}
	return m.door, err
}

func (m *Manager) current(id string) (sandbox.Record, instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boxes[id]; b != nil {
		return b.record, b.instance
	}
	return sandbox.Record{}, nil
}

func (m *Manager) record(id string) sandbox.Record {
	if m.isPod(id) {
		if k, found := m.Pods.view(id); found {
			return k.record()
		}
	}
	record, _ := m.current(id)
	return record
}

// Alive reports whether a sandbox runs, or is being started.
func (m *Manager) Alive(id string) bool {
	if m.isPod(id) {
		return m.Pods.alive(id)
	}
	_, instance := m.current(id)
	return instance != nil && instance.alive()
}

// OutOfMemory reports whether Kubernetes says that a sandbox died for lack of memory.
func (m *Manager) OutOfMemory(id string) bool {
	if !m.isPod(id) {
		return false
	}
	k, found := m.Pods.view(id)
	if !found {
		return false
	}
	_, host := k.states()
	return host.Terminated != nil && host.Terminated.Reason == "OOMKilled"
}

// Here returns hosts.Elsewhere if another replica has a sandbox's link.
func (m *Manager) Here(id string) error { return m.Hosts.Sandbox(id).Here() }

// Environment is what the commands of a request's sandbox inherit.
func (m *Manager) Environment(request Request) []string { return m.specOf(request).environment() }

func (m *Manager) unsupported(request Request) error {
	box := request.Agent.Sandbox
	why := box.Unsupported
	switch pods := box.Backend == config.BackendKubernetes; {
	case why != "":
	case !pods && m.Hosts.Replica != nil:
		why = fmt.Sprintf(`the sandbox backend is %s, whose sandboxes only one of the gateway's replicas could reach: set sandbox.backend to "kubernetes", or use a node`, box.Backend)
	case pods && m.Pods == nil:
		why = `sandbox.backend is "kubernetes", which needs a gateway that the Helm chart has installed with sandboxes.enabled`
	case pods && request.LaunchDir != "":
		why = "--sandbox mounts a folder of this machine, which a pod can't have: leave it out"
	default:
		return nil
	}
	return rpc.Unavailable("nothing was run, because %s", why)
}

// worded makes a backend's error one for the caller.
func worded(err error) error {
	if _, is := status.FromError(err); is {
		return err
	}
	return rpc.Unavailable("the sandbox could not start, and nothing was run: %v", err)
}

// Link returns the link of a request's sandbox, which it starts if need be.
func (m *Manager) Link(ctx context.Context, request Request) (*hosts.Link, error) {
	if err := m.unsupported(request); err != nil {
		return nil, err
	}
	s := m.specOf(request)
	if s.backend == config.BackendKubernetes {
		link, err := m.Pods.link(ctx, s)
		return link, worded(err)
	}
	id := s.id()
	b := m.enter(id)
	if b == nil {
		// Only those that have died make room.
		_ = m.Prune(ctx, time.Time{})
		if b = m.enter(id); b == nil {
			return nil, rpc.Unavailable("there are %d sandboxes already: widen sandbox.scope, or end some with `reins sandbox recreate`", maxRunning)
		}
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		b.callers--
	}()
	b.turn.Lock()
	defer b.turn.Unlock()
	link, err := m.link(ctx, b, s, m.Hosts.Sandbox(id))
	if err == nil && b.fresh {
		b.fresh = false
		b.instance.linked()
	}
	return link, worded(err)
}

// enter counts a caller in, or returns nil if there is no room for another sandbox.
func (m *Manager) enter(id string) *box {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.boxes[id] == nil && len(m.boxes) < maxRunning {
		m.boxes[id] = &box{}
	}
	b := m.boxes[id]
	if b != nil {
		b.usedAt, b.callers = time.Now(), b.callers+1
	}
	return b
}

// link is called with the turn held.
func (m *Manager) link(ctx context.Context, b *box, s spec, host *hosts.Host) (*hosts.Link, error) {
	if err := m.join(b, s.agentID); err != nil {
		return nil, err
	} else if link := host.Link(); link != nil {
		return link, nil
	}
	patience := startPatience
	if s.backend != config.BackendBwrap {
		patience = enginePatience
	}
	if s.setup != "" {
		patience += sandbox.SetupPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if b.alive() {
		if err := b.instance.probe(ctx); err != nil {
			return nil, err
		} else if link, err := awaitLink(ctx, host); err == nil || b.alive() {
			return link, err
		}
	}
	if err := b.stop(ctx); err != nil {
		return nil, err
	} else if err := m.start(ctx, b, s, host.ID); err != nil {
		return nil, err
	}
	link, err := awaitLink(ctx, host)
	if err != nil && !b.alive() {
		err = b.instance.lastWords()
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

func (m *Manager) start(ctx context.Context, b *box, s spec, id identity.ID) (err error) {
	j := jail{spec: s}
	if j.program, err = hostProgram(); err != nil {
		return err
	} else if j.mounts, err = m.resolve(s, j.program); err != nil {
		return err
	} else if j.credential, err = m.credential(id, s); err != nil {
		return err
	}
	if s.container.User != "" {
		// Another user needs these open. The folder above keeps everyone else out.
		_, _ = os.Chmod(filepath.Join(s.private, "home"), 0o777), os.Chmod(filepath.Join(s.private, "workspace"), 0o777)
	}
	record := sandbox.Record{
		Version: 1, ID: id.Name, Owner: s.owner, Agents: []string{s.agentID}, Backend: string(s.backend),
		WorkspaceAccess: string(s.access), Workspace: j.mounts[0].Source, StartedAt: time.Now().UTC(), Writable: writableFolders(j.mounts, s.private),
	}
	if err := m.noteWritten(record.Writable); err != nil {
		return err
	}
	// A caller that gives up must not leave an engine halfway.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), enginePatience)
	defer cancel()
	started, err := m.backends[s.backend].start(ctx, j, &record)
	if started == nil {
		return err
	} else if err != nil {
		err = errors.Join(err, started.stop(context.WithoutCancel(ctx)))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	b.record, b.instance, b.fresh = record, started, true
	return err
}

// hostProgram is the reins-node for Linux beside this program.
func hostProgram() (string, error) {
	name := string(daemon.Host)
	if runtime.GOOS != "linux" {
		name += "-linux"
	}
	self, err := os.Executable()
	return filepath.Join(filepath.Dir(self), name), err
}

// publicCredential is the part that is the same for all sandboxes with the same settings.
func (m *Manager) publicCredential(s spec) (sandbox.Credential, error) {
	approverKey, err := m.ApproverKey()
	return sandbox.Credential{
		Roots: m.Authority.Roots(), ApproverKey: approverKey, HasAllowHosts: s.network != "",
		Env: s.environment(), Setup: s.setup, OutputBytes: s.outputBytes(), ProcessLimit: s.limits.Processes > 0, GuardedDirs: s.guardedDirs(),
	}, err
}

func (m *Manager) credential(id identity.ID, s spec) (sandbox.Credential, error) {
	credential, err := m.publicCredential(s)
	if err != nil {
		return credential, err
	}
	signer, key, err := identity.NewKey()
	if err != nil {
		return credential, err
	}
	credential.ID, credential.Key = id.String(), key
	credential.Certificate, err = m.Authority.Issue(id, signer.Public(), certificateLifetime)
	return credential, err
}

// Prune stops those that have been idle for long, and clears away those that have died. Their folders stay.
func (m *Manager) Prune(ctx context.Context, now time.Time) (err error) {
	settings := m.Settings()
	// due is called with the manager's lock held.
	due := func(id string, b *box) bool {
		if b.callers > 0 || !b.alive() {
			return b.callers == 0
		} else if m.Hosts.Sandbox(id).Running.Load() > 0 && now.After(b.usedAt) {
			b.usedAt = now
		}
		return !slices.ContainsFunc(b.record.Agents, func(agent string) bool {
			lifetime := settings.Agent(agent).Sandbox.IdleLifetime
			return lifetime == 0 || now.Sub(b.usedAt) <= lifetime
		})
	}
	m.mu.Lock()
	all := maps.Clone(m.boxes)
	m.mu.Unlock()
	for id, b := range all {
		if !b.turn.TryLock() {
			continue
		}
		m.mu.Lock()
		chosen := due(id, b)
		m.mu.Unlock()
		if chosen {
			err = errors.Join(err, b.stop(ctx))
			m.mu.Lock()
			// A caller that came meanwhile starts it again.
			if m.boxes[id] == b && b.callers == 0 && !b.alive() {
				delete(m.boxes, id)
			}
			m.mu.Unlock()
		}
		b.turn.Unlock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Hosts.DropSandboxes(func(id string) bool { return m.boxes[id] != nil || m.isPod(id) && m.Pods.alive(id) })
	return err
}
