package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rulepattern"
	"github.com/reins/reins/services/shellquote"
)

type listName int

const (
	allowlist listName = iota
	asklist
	denylist
)

func (n listName) String() string { return [...]string{"allowlist", "asklist", "denylist"}[n] }

// rule is an entry of the approvals file, ready to match.
type rule struct {
	*config.Rule
	agent string
	list  listName
	lead  string // what argPattern requires the arguments to start with
	// args is compiled on first use, as most rules never meet their program.
	args func() (*rulepattern.Args, error)
}

func (r *rule) approvers() int { return max(1, r.Approvers) }

func (r *rule) String() string {
	return fmt.Sprintf("agents.%s.%s: %s", r.agent, r.list, describe(*r.Rule))
}

// describe writes a rule as a person reads it.
func describe(r config.Rule) string {
	text := r.Pattern
	switch {
	case len(r.Args) > 0:
		text += " " + shellquote.Join(r.Args)
	case r.Args != nil:
		text += " with no arguments"
	}
	if r.ArgPattern != "" {
		text += " with arguments matching /" + r.ArgPattern + "/"
	}
	if r.Cwd != "" {
		text += " in " + r.Cwd
	}
	if r.Approvers > 1 {
		text += fmt.Sprintf(", with %d approvers", r.Approvers)
	}
	return text
}

// group is the rules that share a pattern.
type group struct {
	glob
	order int
	rules []*rule
}

// ruleList finds the rules for a program without trying them all.
type ruleList struct {
	all    []*rule
	byName map[string][]*group // patterns that end in a literal name, by that name folded
	wild   []*group
}

func newRuleList(agent string, name listName, entries []config.Rule) ruleList {
	list := ruleList{byName: map[string][]*group{}}
	groups := map[string]*group{}
	for i := range entries {
		r := &rule{Rule: &entries[i], agent: agent, list: name, lead: requiredLead(entries[i].ArgPattern)}
		r.args = sync.OnceValues(func() (*rulepattern.Args, error) { return rulepattern.CompileArgs(r.ArgPattern) })
		g := groups[r.Pattern]
		if g == nil {
			g = &group{glob: newGlob(r.Pattern), order: i}
			groups[r.Pattern] = g
			if g.name == "" {
				list.wild = append(list.wild, g)
			} else {
				list.byName[g.name] = append(list.byName[g.name], g)
			}
		}
		g.rules = append(g.rules, r)
		list.all = append(list.all, r)
	}
	return list
}

// candidates returns, in the file's order, the groups that might match one of the paths or its last name.
// literalsToo adds every literal path with that name, since it may be a link to the program.
func (l *ruleList) candidates(paths []string, literalsToo bool) []*group {
	var found []*group
	for _, path := range paths {
		folded := fold(filepath.ToSlash(path))
		name := folded[strings.LastIndexByte(folded, '/')+1:]
		for _, groups := range [][]*group{l.byName[name], l.wild} {
			for _, g := range groups {
				if g.literal && literalsToo || g.bare && strings.HasPrefix(name, g.lead) || !g.bare && strings.Contains(folded, g.lead) {
					found = append(found, g)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b *group) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(found)
}

type agentRules struct {
	key     string
	presets []string
	lists   [3]ruleList
}

type compiledFile struct {
	file   *config.Approvals
	agents map[string]*agentRules
}

// lastCompiled is cache enough: a host has one file, and uses only its newest version.
var lastCompiled atomic.Pointer[compiledFile]

func compiled(file *config.Approvals) map[string]*agentRules {
	if last := lastCompiled.Load(); last != nil && last.file == file {
		return last.agents
	}
	agents := make(map[string]*agentRules, len(file.Agents))
	for key, agent := range file.Agents {
		agents[key] = &agentRules{key: key, presets: agent.Presets, lists: [...]ruleList{
			allowlist: newRuleList(key, allowlist, agent.Allowlist),
			asklist:   newRuleList(key, asklist, agent.Asklist),
			denylist:  newRuleList(key, denylist, agent.Denylist),
		}}
	}
	lastCompiled.Store(&compiledFile{file, agents})
	return agents
}
