// Package policyview words a host's layers and rules for people, the same on every surface.
package policyview

import (
	"cmp"
	"maps"
	"slices"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/policy"
)

// Layer is one source of security and ask.
type Layer struct {
	Layer           string `json:"layer"`
	Security        string `json:"security,omitempty"`
	Ask             string `json:"ask,omitempty"`
	AskFallback     string `json:"askFallback,omitempty"`
	AutoAllowSkills *bool  `json:"autoAllowSkills,omitempty"`
}

// Rule is an entry of a list, or a preset.
type Rule struct {
	ID         string `json:"id,omitempty"`
	Agent      string `json:"agent"`
	List       string `json:"list"`
	Pattern    string `json:"pattern"`
	Rule       string `json:"rule"`
	LastUsedAt string `json:"lastUsedAt,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Expired    bool   `json:"expired,omitempty"`
}

// Policy is what holds for an agent on a host.
type Policy struct {
	Agent    string   `json:"agent"`
	Security string   `json:"security"`
	Ask      string   `json:"ask"`
	Layers   []Layer  `json:"layers"`
	SafeBins []string `json:"safeBins"`
	Rules    []Rule   `json:"rules"`
}

// Of returns the policy of an agent, from the layers that a host reports and its file.
func Of(agent string, given *pb.Policy, file *config.Approvals) Policy {
	view := Policy{Agent: agent, SafeBins: given.GetSafeBins()}
	for _, level := range given.GetLevels() {
		if level.Security != "" || level.Ask != "" {
			view.Layers = append(view.Layers, Layer{Layer: level.Layer, Security: level.Security, Ask: level.Ask})
		}
	}
	levels, keys := file.For(agent)
	view.Layers = append(view.Layers, Layer{
		Layer: "exec-approvals.json", Security: string(levels.Security), Ask: string(levels.Ask),
		AskFallback: string(cmp.Or(levels.AskFallback, config.SecurityDeny)), AutoAllowSkills: levels.AutoAllowSkills,
	})
	securities, asks := config.SecurityFull.Values(), config.AskOff.Values()
	var security, ask int
	for _, layer := range view.Layers {
		security, ask = max(security, slices.Index(securities, layer.Security)), max(ask, slices.Index(asks, layer.Ask))
	}
	view.Security, view.Ask = securities[security], asks[ask]
	if view.Ask == string(config.AskOnMiss) && policy.Merge(given, file, agent, time.Now()).DeniesMisses() {
		view.Ask = string(config.AskOff)
	}
	view.Rules = RulesOf(file, slices.Compact(keys))
	return view
}

// RulesOf lists the rules in some of a file's entries.
func RulesOf(file *config.Approvals, keys []string) []Rule {
	rules := []Rule{}
	for _, key := range keys {
		entry := file.Agents[key]
		for _, preset := range entry.Presets {
			rules = append(rules, Rule{Agent: key, List: "preset", Pattern: preset, Rule: preset})
		}
		lists := map[string][]config.Rule{"allow": entry.Allowlist, "ask": entry.Asklist, "deny": entry.Denylist, "inactive": entry.Inactive}
		for _, list := range slices.Sorted(maps.Keys(lists)) {
			for _, rule := range lists[list] {
				row := Rule{
					ID: rule.ID, Agent: key, List: list, Pattern: rule.Pattern, Rule: approvalsfile.Describe(rule),
					Reason: rule.Reason, Expired: rule.Expired(time.Now()),
				}
				if rule.LastUsedAt > 0 {
					row.LastUsedAt = time.UnixMilli(int64(rule.LastUsedAt)).UTC().Format(time.RFC3339)
				}
				rules = append(rules, row)
			}
		}
	}
	return rules
}
