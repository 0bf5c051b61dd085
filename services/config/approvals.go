package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/services/home"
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
	Security        Security `json:"security" strict:"notnull"`
	Ask             Ask      `json:"ask" strict:"notnull"`
	AskFallback     Security `json:"askFallback" strict:"notnull"`
	AutoAllowSkills *bool    `json:"autoAllowSkills" strict:"notnull"`
}

// AgentApprovals is one agent's layer. Its lists add to those of "*".
type AgentApprovals struct {
	ApprovalLevels
	Presets   []string `json:"presets"`
	Allowlist []Rule   `json:"allowlist"`
	Asklist   []Rule   `json:"asklist"`
	Denylist  []Rule   `json:"denylist"`

	// Inactive holds the entries that were taken out of Allowlist: see Rule.Inactive.
	Inactive []Rule `json:"-"`
}

// ForeignKeys passes over OpenClaw's grants for MCP tools.
func (AgentApprovals) ForeignKeys() []string { return []string{"mcpTools"} }

// Rule is an entry of a list: an object, or just its pattern.
type Rule struct {
	ID               string   `json:"id,omitzero"`
	Pattern          string   `json:"pattern" strict:"bare"`
	ArgPattern       string   `json:"argPattern,omitzero" strict:"notnull"`
	Args             []string `json:"args,omitzero" strict:"notnull"`      // exactly these arguments: empty is none, and nil is any
	Cwd              string   `json:"cwd,omitzero" strict:"notnull"`       // when set, the only directory in which it matches; absolute
	ExpiresAt        float64  `json:"expiresAt,omitzero" strict:"notnull"` // Unix milliseconds; 0 is never
	Approvers        int      `json:"approvers,omitzero" strict:"notnull"` // in the asklist: how many different people must allow; 0 is one
	Reason           string   `json:"reason,omitzero"`
	Source           string   `json:"source,omitzero"`
	CommandText      string   `json:"commandText,omitzero"`
	LastUsedAt       float64  `json:"lastUsedAt,omitzero"` // Unix milliseconds
	LastUsedCommand  string   `json:"lastUsedCommand,omitzero"`
	LastResolvedPath string   `json:"lastResolvedPath,omitzero"`
}

// Expired reports whether the rule's time is over.
func (r Rule) Expired(now time.Time) bool {
	return r.ExpiresAt != 0 && r.ExpiresAt <= float64(now.UnixMilli())
}

const approvalsVersion = 1

// OpenApprovals returns the exec-approvals.json in home. It is read by each Load.
func OpenApprovals(home string) *File[*Approvals] {
	return NewFile(filepath.Join(home, ApprovalsFileName), &Approvals{Version: approvalsVersion}, ParseApprovals)
}

// OpenApprovalsText is OpenApprovals for one who passes the checked text on.
func OpenApprovalsText(home string) *File[[]byte] {
	return NewFile(filepath.Join(home, ApprovalsFileName), []byte(`{"version": 1}`), func(data []byte) ([]byte, error) {
		_, err := ParseApprovals(data)
		return bytes.Clone(data), err
	})
}

// ParseApprovals reads and checks the text of an exec-approvals.json.
func ParseApprovals(data []byte) (*Approvals, error) {
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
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
		err := fmt.Errorf(`key "version" is %d, but only version %d can be read`, a.Version, approvalsVersion)
		if a.Version > approvalsVersion {
			err = fmt.Errorf("%w: %w", err, home.ErrNewer)
		}
		return nil, err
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
		r.agentApprovals(key, &agent)
		agents[strings.ToLower(id)] = agent
	}
	if r.err != nil {
		return nil, r.err
	}
	a.Agents = agents
	return a, nil
}

// For returns the levels that the file sets for an agent, and the keys of the entries whose lists apply to it.
func (a *Approvals) For(agentID string) (levels ApprovalLevels, keys []string) {
	candidates := []string{"*", strings.ToLower(agentID)}
	if candidates[1] == "main" {
		candidates = []string{"*", "default", "main"} // older OpenClaw files call main "default"
	}
	levels = a.Defaults
	for _, key := range candidates {
		if agent, ok := a.Agents[key]; ok {
			levels = ApprovalLevels{
				Security:        cmp.Or(agent.Security, levels.Security),
				Ask:             cmp.Or(agent.Ask, levels.Ask),
				AskFallback:     cmp.Or(agent.AskFallback, levels.AskFallback),
				AutoAllowSkills: cmp.Or(agent.AutoAllowSkills, levels.AutoAllowSkills),
			}
			keys = append(keys, key)
		}
	}
	return levels, keys
}
