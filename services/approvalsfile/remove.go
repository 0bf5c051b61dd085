package approvalsfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// removal is a rule or a preset that could be taken out.
type removal struct {
	list List
	text string
	node *strictjson.Node
}

// Remove takes out the rules with an id or a pattern, or the preset of that name, and describes
// each. An empty agent or list means any. It refuses to take from several lists at once: whoever
// takes back an allow rule must not lose a deny rule with it.
func Remove(home, agent string, from List, idOrPattern string) (removed []string, err error) {
	var mixed bool
	err = edit(home, ifPresent, func(d document) {
		found := slices.DeleteFunc(d.removals(agent, idOrPattern), func(r removal) bool { return from != "" && r.list != from })
		removed, mixed = nil, slices.ContainsFunc(found, func(r removal) bool { return r.list != found[0].list })
		for _, r := range found {
			if removed = append(removed, r.text); !mixed {
				r.node.Remove()
			}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case mixed:
		return nil, fmt.Errorf("%s is in several lists, so nothing was removed: give an id, or --list allow, ask or deny\n  %s",
			strictjson.Quote(idOrPattern), strings.Join(removed, "\n  "))
	}
	return removed, nil
}

func (d document) removals(agent, idOrPattern string) (found []removal) {
	wanted := func(key string) bool { return agent == "" || sameAgent(key, agent) }
	for e := range d.entries() {
		if wanted(e.agent) && idOrPattern != "" && (e.ID == idOrPattern || e.Pattern == idOrPattern) {
			text := fmt.Sprintf("the %s of %s: %s", e.list, e.agent, Describe(e.Rule))
			if e.ID != "" {
				text += " (id " + word(e.ID) + ")"
			}
			found = append(found, removal{e.list, text, e.node})
		}
	}
	for p := range d.presets() {
		if wanted(p.agent) && strings.EqualFold(p.name, idOrPattern) {
			found = append(found, removal{Allowlist, fmt.Sprintf("the %s of %s: the preset %s", Allowlist, p.agent, p.name), p.node})
		}
	}
	return found
}
