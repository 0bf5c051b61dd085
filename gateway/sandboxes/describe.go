package sandboxes

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// Description is the sandbox that a request would get.
type Description struct {
	ID, Owner, Backend string
	// Image is set for a container.
	Image           string
	WorkspaceAccess config.WorkspaceAccess
	// Mounts has the workspace first.
	Mounts          []config.Bind
	Limits          config.SandboxLimits
	Env, AllowHosts []string
	Running         bool
	// Refusal says why its settings would keep it from starting.
	Refusal error
}

// Describe starts nothing.
func (m *Manager) Describe(request Request) Description {
	s, settings := m.specOf(request), request.Agent.Sandbox
	d := Description{
		ID: s.id(), Owner: s.owner, Backend: string(s.backend), Image: s.container.Image, WorkspaceAccess: s.access, Mounts: s.mounts,
		Limits: settings.Limits, Env: s.environment(), AllowHosts: settings.AllowHosts,
	}
	if s.backend == config.BackendKubernetes {
		if d.Refusal = m.unsupported(request); m.Pods != nil {
			d.ID, d.Image = m.Pods.nameOf(d.ID), cmp.Or(s.pod.Image, m.Pods.cluster.Image)
			d.Running = d.ID != ""
		}
		return d
	}
	d.Running = m.Alive(d.ID)
	program, err := hostProgram()
	if d.Refusal = cmp.Or(m.unsupported(request), err); d.Refusal == nil {
		_, d.Refusal = m.resolve(s, program)
	}
	return d
}

// AllowHosts returns the entries that the settings now give every agent that has used a sandbox.
func (m *Manager) AllowHosts(id string) (entries []string) {
	settings := m.Settings()
	for i, agent := range m.record(id).Agents {
		own := settings.Agent(agent).Sandbox.AllowHosts
		if i == 0 {
			entries = slices.Clone(own)
		}
		entries = slices.DeleteFunc(entries, func(entry string) bool { return !slices.Contains(own, entry) })
	}
	return entries
}

// List returns the running sandboxes, without warm pods.
func (m *Manager) List() []sandbox.Record {
	m.mu.Lock()
	ids := slices.Sorted(maps.Keys(m.boxes))
	m.mu.Unlock()
	records := []sandbox.Record{}
	for _, id := range ids {
		if m.Alive(id) {
			records = append(records, m.record(id))
		}
	}
	if m.Pods != nil {
		for _, k := range m.Pods.views() {
			if k.scope() != "" && k.usable() {
				records = append(records, k.record())
			}
		}
	}
	return records
}

// Stop ends a sandbox and its commands. The next command starts it afresh, with the same files.
func (m *Manager) Stop(ctx context.Context, id string) error {
	if m.isPod(id) {
		return m.Pods.stop(ctx, id)
	}
	m.mu.Lock()
	b := m.boxes[id]
	m.mu.Unlock()
	if b == nil {
		return errNoSuchSandbox(id)
	}
	b.turn.Lock()
	defer b.turn.Unlock()
	return b.stop(ctx)
}

func errNoSuchSandbox(id string) error {
	return rpc.Invalid("there is no sandbox %.60q: see `reins sandbox list`", id)
}
