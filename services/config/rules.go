package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/policy/programs"
	"github.com/reins/reins/services/rulepattern"
	"github.com/reins/reins/services/strictjson"
)

const maxApprovers = 9

type preset string

func (preset) Values() []string { return programs.Presets() }

// ParsePreset reads a preset's name, in any letter case.
func ParsePreset(text string) (string, error) {
	name, err := parseEnum[preset]("a preset", text)
	return string(name), err
}

// agentApprovals checks an agent's lists, and sets its inactive entries aside.
func (r *resolver) agentApprovals(key string, agent *AgentApprovals) {
	for i, text := range agent.Presets {
		name, err := ParsePreset(text)
		if err != nil {
			r.fail(fmt.Sprintf("%s.presets[%d]", key, i), "is unknown: %v", err)
		}
		agent.Presets[i] = name
	}
	active := agent.Allowlist[:0]
	for i, rule := range agent.Allowlist {
		if rule.Inactive() != "" {
			agent.Inactive = append(agent.Inactive, rule)
			continue
		}
		r.rule(key, "allowlist", i, rule)
		active = append(active, rule)
	}
	agent.Allowlist = active
	for i, rule := range agent.Asklist {
		r.guardRule(key, "asklist", i, rule)
	}
	for i, rule := range agent.Denylist {
		r.guardRule(key, "denylist", i, rule)
	}
}

func (r *resolver) rule(agentKey, list string, index int, rule Rule) {
	if field, problem := rule.Check(); problem != "" {
		r.fail(fmt.Sprintf("%s.%s[%d]%s", agentKey, list, index, field), "%s", problem)
	}
	if rule.Approvers != 0 && list != "asklist" {
		r.fail(fmt.Sprintf("%s.%s[%d].approvers", agentKey, list, index), "has a meaning only in the asklist: move the rule there")
	}
}

// guardRule also refuses a deny or ask rule that could never apply. An allow rule like that does no
// harm, and OpenClaw's files have them.
func (r *resolver) guardRule(agentKey, list string, index int, rule Rule) {
	const earliestExpiry = 1e11 // 1973 in milliseconds, and the year 5138 in seconds
	r.rule(agentKey, list, index, rule)
	key := fmt.Sprintf("%s.%s[%d]", agentKey, list, index)
	if problem := Unmatchable(rule.Pattern); problem != "" {
		r.fail(key+".pattern", "can't be used: %s", problem)
	}
	if rule.ExpiresAt > 0 && rule.ExpiresAt < earliestExpiry {
		r.fail(key+".expiresAt", "must be a Unix time in milliseconds: if %.0f is in seconds, write %.0f", rule.ExpiresAt, rule.ExpiresAt*1000)
	}
}

// Check finds what would keep a rule from matching as its author meant. field is the end of the
// key, such as ".cwd", and problem is the rest of a sentence about it, or "" if all is well.
func (r Rule) Check() (field, problem string) {
	switch trimmed := strings.TrimSpace(r.Pattern); {
	case trimmed == "":
		return "", "needs a pattern"
	case trimmed != r.Pattern:
		return ".pattern", "has space around it in " + strictjson.Quote(r.Pattern) + ": remove that"
	case r.Cwd != "" && !filepath.IsAbs(r.Cwd):
		return ".cwd", `must be an absolute path, without "~", found ` + strictjson.Quote(r.Cwd)
	case r.Approvers < 0 || r.Approvers > maxApprovers:
		return ".approvers", fmt.Sprintf("must be from 1 to %d, found %d", maxApprovers, r.Approvers)
	case r.ExpiresAt < 0:
		return ".expiresAt", "must be a Unix time in milliseconds"
	case strings.ContainsRune(r.ArgPattern, '\b'):
		return ".argPattern", `has a backspace, which is what JSON makes of \b: write \\b for a word boundary`
	}
	if err := rulepattern.CheckGlob(r.Pattern); err != nil {
		return ".pattern", fmt.Sprintf("has the bad glob %s: %v", strictjson.Quote(r.Pattern), err)
	}
	if r.ArgPattern != "" {
		if _, err := rulepattern.CompileArgs(r.ArgPattern); err != nil {
			return ".argPattern", fmt.Sprintf("has the bad regular expression %s: %v", strictjson.Quote(r.ArgPattern), err)
		}
	}
	return "", ""
}
