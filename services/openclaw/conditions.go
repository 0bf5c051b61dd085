package openclaw

import (
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
)

// conditions cuts "gateway" and "channels" down to what restricts Reins's tools for some callers.
// The rest of them is mostly credentials.
func (p *picker) conditions(source object) {
	gateway := p.only("gateway.", source["gateway"], "tools", "roles")
	p.only("gateway.tools.", gateway["tools"], "deny")
	for _, key := range []string{"gateway", "channels"} {
		if source[key] != nil && !keepConditions(source[key], false) {
			delete(source, key)
			p.passed = append(slices.DeleteFunc(p.passed, func(k string) bool { return strings.HasPrefix(k, key+".") }), key)
		}
	}
}

// keepConditions deletes all else from value, and reports whether anything is left. Each channel
// nests its tool lists in its own way, but always below "tools" or "toolsBySender".
func keepConditions(value any, inTools bool) (kept bool) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if keepConditions(item, inTools) {
				kept = true
			} else {
				value[i] = object{}
			}
		}
	case object:
		lists := object{"allow": value["allow"], "alsoAllow": value["alsoAllow"], "deny": value["deny"]}
		restrictive := inTools && restricts(lists)
		for key, item := range value {
			text, _ := item.(string)
			switch {
			case restrictive && lists[key] != nil:
			case key == "sandbox" && strings.EqualFold(text, "required"):
			case !keepConditions(item, inTools || key == "tools" || key == "toolsBySender"):
				delete(value, key)
			}
		}
		kept = len(value) > 0
	}
	return kept
}

// restricts reports whether tool lists stop one of Reins's tools, or can't be understood.
func restricts(lists object) bool {
	data, _ := encode(object{"tools": lists}, "")
	settings, err := config.Parse("", data)
	return err != nil || slices.ContainsFunc(config.ToolNames(), func(tool string) bool {
		allowed, _ := settings.Agent("").Allows(tool)
		return !allowed
	})
}
