package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// Approvals is one version of a host's exec-approvals.json, in OpenClaw's format.
type Approvals struct {
	Version int `json:"version"`
	Socket  struct {
		Path  string `json:"path"`
		Token string `json:"token"`
	} `json:"socket"` // OpenClaw's own; unused
	Defaults ApprovalLevels            `json:"defaults"`
	Agents   map[string]AgentApprovals `json:"agents"` // by lower-case id, or "*" for all
}

// ApprovalLevels are the settings that a later layer replaces. Absent ones are empty or nil.
type ApprovalLevels struct {
	Security        Security `json:"security"`
	Ask             Ask      `json:"ask"`
	AskFallback     Security `json:"askFallback"`
	AutoAllowSkills *bool    `json:"autoAllowSkills"`
}

// AgentApprovals is one agent's layer. Its lists add to those of "*".
type AgentApprovals struct {
	ApprovalLevels
	Presets   []string `json:"presets"`
	Allowlist []Rule   `json:"allowlist"`
	Asklist   []Rule   `json:"asklist"`
	Denylist  []Rule   `json:"denylist"`
}

// ForeignKeys passes over OpenClaw's grants for MCP tools.
func (AgentApprovals) ForeignKeys() []string { return []string{"mcpTools"} }

// Rule is an entry of a list: an object, or just its pattern.
type Rule struct {
	Pattern          string   `json:"pattern" strict:"bare"`
	ArgPattern       string   `json:"argPattern"`
	Args             []string `json:"args"`      // when set, the arguments must be exactly these
	Cwd              string   `json:"cwd"`       // when set, the only directory in which it matches
	ExpiresAt        float64  `json:"expiresAt"` // Unix milliseconds; 0 is never
	Reason           string   `json:"reason"`
	ID               string   `json:"id"`
	Source           string   `json:"source"`
	CommandText      string   `json:"commandText"`
	LastUsedAt       float64  `json:"lastUsedAt"` // Unix milliseconds
	LastUsedCommand  string   `json:"lastUsedCommand"`
	LastResolvedPath string   `json:"lastResolvedPath"`
}

const approvalsVersion = 1

// OpenApprovals returns the exec-approvals.json in home. It is read by each Load.
func OpenApprovals(home string) *File[*Approvals] {
	return NewFile(filepath.Join(home, "exec-approvals.json"), &Approvals{Version: approvalsVersion}, parseApprovals)
}

func parseApprovals(data []byte) (*Approvals, error) {
	a := &Approvals{Version: approvalsVersion}
	if err := strictjson.DecodeFile(data, a); err != nil {
		// Another version has other keys; the version is then the better thing to report.
		var loose map[string]any
		_ = strictjson.DecodeFile(data, &loose)
		number, _ := loose["version"].(json.Number)
		version, notWhole := number.Int64()
		if notWhole != nil || version == approvalsVersion {
			return nil, err
		}
		a.Version = int(version)
	}
	if a.Version != approvalsVersion {
		return nil, fmt.Errorf(`key "version" is %d, but only version %d can be read`, a.Version, approvalsVersion)
	}
	var r resolver
	agents := make(map[string]AgentApprovals, len(a.Agents))
	for _, id := range slices.Sorted(maps.Keys(a.Agents)) {
		if id != "*" {
			r.agentID("agents", id)
		}
		key, agent := "agents."+id, a.Agents[id]
		if _, taken := agents[strings.ToLower(id)]; taken {
			r.fail(key, "is there twice, in different letter case: merge the two")
		}
		r.rules(key+".allowlist", agent.Allowlist)
		r.rules(key+".asklist", agent.Asklist)
		r.rules(key+".denylist", agent.Denylist)
		agents[strings.ToLower(id)] = agent
	}
	if r.err != nil {
		return nil, r.err
	}
	a.Agents = agents
	return a, nil
}

func (r *resolver) rules(key string, rules []Rule) {
	for i, rule := range rules {
		if strings.TrimSpace(rule.Pattern) == "" {
			r.fail(fmt.Sprintf("%s[%d]", key, i), "needs a pattern")
		}
	}
}

// Restriction returns the key and value of a setting that restricts the agent's commands, or ""
// if they may all run. An allowlist alone restricts nothing.
func (a *Approvals) Restriction(agentID string) string {
	var security, ask, rule string
	apply := func(key string, levels ApprovalLevels) {
		if levels.Security != "" {
			security = setting(key+".security", levels.Security, SecurityFull)
		}
		if levels.Ask != "" {
			ask = setting(key+".ask", levels.Ask, AskOff)
		}
	}
	apply("defaults", a.Defaults)
	ids := []string{"*", strings.ToLower(agentID)}
	if ids[1] == "main" {
		ids = []string{"*", "default", "main"} // older OpenClaw files call main "default"
	}
	for _, id := range ids {
		if agent, ok := a.Agents[id]; ok {
			key := "agents." + id
			apply(key, agent.ApprovalLevels)
			rule = cmp.Or(rule, firstRule(key+".denylist", agent.Denylist), firstRule(key+".asklist", agent.Asklist))
		}
	}
	return cmp.Or(security, ask, rule)
}

func firstRule(key string, rules []Rule) string {
	if len(rules) == 0 {
		return ""
	}
	text := key + " has " + strictjson.Quote(rules[0].Pattern)
	if reason := rules[0].Reason; reason != "" {
		text += " with the reason " + strictjson.Quote(reason)
	}
	return text
}
