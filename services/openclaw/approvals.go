package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// convertApprovals turns OpenClaw's approvals document, which it changes, into Reins's file.
func convertApprovals(source object, report *Report) ([]byte, error) {
	if source["version"] == nil {
		return nil, errors.New(`key "version" is missing, so OpenClaw denies every command: add "version": 1`)
	}
	levels := []string{"security", "ask", "askFallback", "autoAllowSkills"}
	p := picker{Report: report}
	p.only("", source, "version", "defaults", "agents")
	report.tookValues(config.ApprovalsFileName+" defaults", p.only("defaults.", source["defaults"], levels...))
	agents := at(source, "agents")
	foldDefaultAgent(agents)
	for _, id := range sortedKeys(agents) {
		if id != strings.ToLower(id) {
			p.drop("agents.", agents, id, "OpenClaw looks agents up in lower case, so it never applied this")
			continue
		}
		prefix := "agents." + id + "."
		// OpenClaw passes over the last two, but they can only tighten.
		agent := p.only(prefix, agents[id], slices.Concat(levels, []string{"allowlist", "asklist", "denylist"})...)
		for _, key := range sortedKeys(agent) {
			if list, ok := agent[key].([]any); ok && key == "allowlist" {
				agent[key] = p.allowlist(prefix+key, list)
			} else {
				report.tookValues(config.ApprovalsFileName+" "+prefix+key, agent[key])
			}
		}
	}
	data, err := encode(source, "  ")
	if err := errors.Join(p.err, err); err != nil {
		return nil, err
	}
	if _, err := config.ParseApprovals(data); err != nil {
		return nil, withoutPlace(err)
	}
	p.reportPassed("the approvals")
	return data, nil
}

// foldDefaultAgent merges "default", the old name of main, under main.
func foldDefaultAgent(agents object) {
	if old := at(agents, "default"); old != nil {
		ensure(agents, "main")
		agents["main"] = merge(old, agents["main"])
		delete(agents, "default")
	}
}

func (p *picker) allowlist(key string, list []any) []config.Rule {
	rules := []config.Rule{}
	for i, item := range list {
		itemKey := fmt.Sprintf("%s[%d]", key, i)
		entry, _ := item.(object)
		delete(entry, "commandText") // commands may hold secrets
		delete(entry, "lastUsedCommand")
		// OpenClaw passes over the last three, but they can only tighten.
		p.only(itemKey+".", entry, "id", "pattern", "argPattern", "source", "lastUsedAt", "lastResolvedPath", "args", "cwd", "expiresAt")
		var rule config.Rule
		data, err := encode(item, "")
		if err := cmp.Or(err, strictjson.DecodeFile(data, &rule)); err != nil {
			p.err = fmt.Errorf("in %s: %w", strictjson.Quote(itemKey), withoutPlace(err))
			continue
		}
		converted, whyNot := convertRule(rule)
		if whyNot != "" {
			p.skipped("%s %q: %s", printable(itemKey), rule.Pattern, whyNot)
			continue
		}
		rules = append(rules, converted)
		p.took("%s %s: %s", config.ApprovalsFileName, printable(key), approvalsfile.Describe(converted))
	}
	if slices.ContainsFunc(rules, func(r config.Rule) bool { return strings.ContainsAny(r.Pattern, "*?") }) {
		p.took("%s %s has wildcards. In Reins they also match in another letter case, and match a symbolic link as well as its target",
			config.ApprovalsFileName, printable(key))
	}
	return rules
}
