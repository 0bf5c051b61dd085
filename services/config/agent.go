package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/selector"
	"github.com/reins/reins/services/strictjson"
)

// Agent is one agent's settings: its entry laid over the global values, key by key.
type Agent struct {
	Workspace   string // absolute
	SandboxMode SandboxMode
	Sandbox     Sandbox
	Elevated    Elevated
	Exec        Exec
	ApplyPatch  ApplyPatch
	Limits      AgentLimits

	// Restriction is empty, or the key and value of the first setting that asks for a restriction
	// which can't be enforced. While it is set, none of the agent's commands may run.
	Restriction string

	deniedBy map[string]string // tool name to key
}

// Exec is tools.exec.
type Exec struct {
	Host         Host
	Node, Worker string
	Nodes        []string // names, ids and selectors of those that the agent may use; nil means all
	Yield        time.Duration
	Timeout      time.Duration // 0 means none
	Cleanup      time.Duration
	NotifyOnExit bool
	PassEnv      []string
	PathPrepend  []string // absolute
	Security     Security
	Ask          Ask
	Policy       *pb.Policy // what hosts apply; clone it to add a call's levels
	RunAs        string     // the user that commands run as, or "" for the host's own
	Deciders
}

// ApplyPatch is tools.exec.applyPatch.
type ApplyPatch struct {
	Enabled, WorkspaceOnly bool
}

// Allows reports whether the agent may use one of Reins's tools, and if not, which key denies it.
func (a *Agent) Allows(tool string) (ok bool, deniedBy string) {
	deniedBy = a.deniedBy[canonicalTool(tool)]
	return deniedBy == "", deniedBy
}

// MayUse reports whether tools.exec.nodes lets the agent use a node.
func (a *Agent) MayUse(node *pb.Member) bool {
	return a.Exec.Nodes == nil || slices.ContainsFunc(a.Exec.Nodes, func(entry string) bool { return selector.Names(entry, node) })
}

// layer is the global settings or one agent's own, with the keys that they are found under.
type layer struct {
	placementKey, toolsKey string
	placement              *placement
	tools                  *toolsSection
	limitsKey              string
	limits                 agentLimitsSection
}

// entries returns the layer of each agent in agents.entries and agents.list, by lower-case id.
func (r *resolver) entries(s *agentsSection) map[string]layer {
	layers := map[string]layer{}
	add := func(key, id string, entry agentEntry) {
		id = strings.ToLower(id)
		if other, taken := layers[id]; taken {
			r.fail(key, "is the same agent as %q: merge them", other.placementKey)
		}
		layers[id] = layer{placementKey: key, placement: &entry.placement, toolsKey: key + ".tools", tools: &entry.Tools, limitsKey: key + ".limits", limits: entry.Limits}
	}
	for _, id := range slices.Sorted(maps.Keys(s.Entries)) {
		r.agentID("agents.entries", id)
		key, entry := "agents.entries."+id, s.Entries[id]
		if entry.ID != "" && !strings.EqualFold(entry.ID, id) {
			r.fail(key+".id", "is %s, another agent: remove it", strictjson.Quote(entry.ID))
		}
		add(key, id, entry)
	}
	for i, entry := range s.List {
		key := fmt.Sprintf("agents.list[%d]", i)
		r.agentID(key+".id", entry.ID)
		add(key, entry.ID, entry)
	}
	return layers
}

// agentID refuses an id that no agent can have, since its settings would never apply.
func (r *resolver) agentID(key, id string) {
	if _, err := identity.ParseName(id); err != nil {
		r.fail(key, `needs an agent id of 1 to 64 letters, digits, "_", "-" and inner ".", found %s`, strictjson.Quote(id))
	}
}

// agent resolves layers, of which later ones win.
func (r *resolver) agent(shared conditions, host hostPolicy, layers ...layer) *Agent {
	a := &Agent{
		Workspace:   home.Dir(r.home).Workspace(),
		SandboxMode: SandboxOff,
		Exec: Exec{
			Host: HostAuto, Yield: 10 * time.Second, Timeout: 30 * time.Minute, Cleanup: 30 * time.Minute,
			NotifyOnExit: true, Policy: r.policy(host, layers),
		},
		ApplyPatch: ApplyPatch{Enabled: true, WorkspaceOnly: true},
		Limits:     r.agentLimits(layers),
	}
	var mode execMode
	var confined bool
	for _, l := range layers {
		if l.placement.Workspace != "" {
			a.Workspace = r.path(l.placementKey+".workspace", l.placement.Workspace)
		}
		a.SandboxMode = cmp.Or(l.placement.Sandbox.Mode, a.SandboxMode)
		r.exec(&a.Exec, l.toolsKey+".exec.", &l.tools.Exec)
		mode = cmp.Or(l.tools.Exec.Mode, mode)
		override(&a.ApplyPatch.Enabled, l.tools.Exec.ApplyPatch.Enabled)
		override(&a.ApplyPatch.WorkspaceOnly, l.tools.Exec.ApplyPatch.WorkspaceOnly)
		override(&confined, l.tools.FS.WorkspaceOnly)
	}
	a.ApplyPatch.WorkspaceOnly = a.ApplyPatch.WorkspaceOnly || confined
	security, ask := mode.levels()
	a.Exec.Security, a.Exec.Ask = stricter(security, a.Exec.Security), stricter(ask, a.Exec.Ask)

	a.Sandbox, a.Elevated = r.sandbox(layers, a.Exec.Policy), elevated(layers)

	own := r.layerConditions(layers, a.SandboxMode)
	conditional := slices.Concat(own.gates, shared.gates)
	a.deniedBy = denials(slices.Concat(r.gates(layers), conditional))
	a.Restriction = cmp.Or(own.restriction, shared.restriction, gateRestriction(conditional))
	return a
}

func (r *resolver) exec(e *Exec, prefix string, s *execSection) {
	e.Host = cmp.Or(s.Host, e.Host)
	r.deciders(&e.Deciders, prefix, s)
	e.Security = cmp.Or(s.Security, e.Security)
	e.Ask = cmp.Or(s.Ask, e.Ask)
	override(&e.Node, s.Node)
	override(&e.Worker, s.Worker)
	override(&e.RunAs, s.RunAs)
	r.literal(prefix+"runAs", e.RunAs)
	override(&e.NotifyOnExit, s.NotifyOnExit)
	e.Yield = r.duration(prefix+"backgroundMs", s.BackgroundMs, e.Yield, 0, time.Millisecond)
	e.Cleanup = r.duration(prefix+"cleanupMs", s.CleanupMs, e.Cleanup, 1, time.Millisecond)
	e.Timeout = r.duration(prefix+"timeoutSec", s.TimeoutSec, e.Timeout, 0, time.Second)
	e.Timeout = r.duration(prefix+"timeoutSeconds", s.TimeoutSeconds, e.Timeout, 0, time.Second)
	if s.TimeoutSec != nil && s.TimeoutSeconds != nil {
		r.fail(prefix+"timeoutSec", "is the older spelling of timeoutSeconds, which is also set: remove it")
	}
	if s.Nodes != nil {
		e.Nodes = s.Nodes
	}
	for _, text := range append([]string{e.Node, e.Worker}, s.Nodes...) {
		if _, err := selector.Parse(text); err != nil && selector.Is(text) {
			r.fail(prefix+"nodes", "or node or worker is wrong: %v", err)
		}
	}
	if s.PassEnv != nil {
		e.PassEnv = s.PassEnv
	}
	if s.PathPrepend != nil {
		e.PathPrepend = r.directories(prefix+"pathPrepend", s.PathPrepend)
	}
}
