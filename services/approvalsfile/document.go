package approvalsfile

import (
	"iter"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

const presetsKey = "presets"

// document finds things in a file that is known to load, so decoding its parts can't fail.
type document struct{ root *strictjson.Node }

// entry is a rule and where it is.
type entry struct {
	config.Rule
	agent string // as the file spells it
	list  List
	node  *strictjson.Node
}

type preset struct {
	agent, name string
	node        *strictjson.Node
}

func items(n *strictjson.Node) []*strictjson.Node {
	if n == nil {
		return nil
	}
	return n.Items
}

func (d document) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, agent := range items(d.root.Get("agents")) {
			for _, list := range []List{Allowlist, Asklist, Denylist} {
				for _, node := range items(agent.Get(string(list))) {
					e := entry{agent: agent.Key, list: list, node: node}
					if _ = node.Decode(&e.Rule); !yield(e) {
						return
					}
				}
			}
		}
	}
}

func (d document) presets() iter.Seq[preset] {
	return func(yield func(preset) bool) {
		for _, agent := range items(d.root.Get("agents")) {
			for _, node := range items(agent.Get(presetsKey)) {
				var name string
				if _ = node.Decode(&name); !yield(preset{agent.Key, strings.TrimSpace(name), node}) {
					return
				}
			}
		}
	}
}

// appendTo adds values to one of an agent's lists, making whatever is missing on the way to it.
func (d document) appendTo(agent, key string, values []any) {
	if len(values) == 0 {
		return
	}
	agents, id := d.root.Get("agents"), strings.ToLower(agent)
	for _, other := range items(agents) {
		if strings.EqualFold(other.Key, agent) {
			id = other.Key
		}
	}
	switch own := agents.Get(id); {
	case agents == nil:
		d.root.Set("agents", map[string]any{id: map[string]any{key: values}})
	case own == nil:
		agents.Set(id, map[string]any{key: values})
	case own.Get(key) == nil:
		own.Set(key, values)
	default:
		for _, value := range values {
			own.Get(key).Append(value)
		}
	}
}

// sameAgent reports whether the file's key stands for an agent. Older files call main "default".
func sameAgent(key, agent string) bool {
	return strings.EqualFold(key, agent) || strings.EqualFold(key, "default") && strings.EqualFold(agent, "main")
}

func (e entry) active() bool { return e.list != Allowlist || e.Inactive() == "" }

// prolong changes the expiry of an entry that has one.
func (e entry) prolong(expiresAt float64) config.Rule {
	if e.ExpiresAt = expiresAt; expiresAt == 0 {
		e.node.Get("expiresAt").Remove()
	} else {
		e.node.Set("expiresAt", expiresAt)
	}
	return e.Rule
}

// markUsed records a use, unless the entry has a later one. A bare pattern becomes an object.
func (e entry) markUsed(u use) {
	at := float64(u.at.UnixMilli())
	switch {
	case at < e.LastUsedAt:
	case e.node.IsObject():
		e.node.Set("lastUsedAt", at)
		if u.resolvedPath != "" {
			e.node.Set("lastResolvedPath", u.resolvedPath)
		}
	default:
		e.node.Replace(config.Rule{Pattern: e.Pattern, LastUsedAt: at, LastResolvedPath: u.resolvedPath})
	}
}
