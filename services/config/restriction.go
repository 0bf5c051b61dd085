package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// conditions holds OpenClaw's settings that bind only some calls, chosen by facts that Reins
// doesn't evaluate: the model's provider, the sender, the chat. They are taken to bind every call.
type conditions struct {
	gates       []gate
	restriction string
}

// gateRestriction describes the first gate that stops exec.
func gateRestriction(gates []gate) string {
	for _, g := range gates {
		if g.stops(toolExec) {
			return g.key + " is " + g.value
		}
	}
	return ""
}

// include notes an $include directive: the other file could hold any restriction.
func (c *conditions) include(prefix string, target any) {
	if target != nil {
		c.restriction = cmp.Or(c.restriction, prefix+"$include is "+strictjson.Quote(fmt.Sprint(target)))
	}
}

// layerConditions collects the conditions that belong to one agent.
func (r *resolver) layerConditions(layers []layer, sandbox SandboxMode) conditions {
	var c conditions
	for _, l := range layers {
		t := l.tools
		c.include(l.placementKey+".", l.placement.Include)
		c.include(l.placementKey+".sandbox.", l.placement.Sandbox.Include)
		c.include(l.toolsKey+".", t.Include)
		c.include(l.toolsKey+".exec.", t.Exec.Include)
		for _, name := range slices.Sorted(maps.Keys(t.ByProvider)) {
			key, policy := child(l.toolsKey+".byProvider", name), t.ByProvider[name]
			c.gates = append(c.gates, r.listGates(key, policy.toolLists)...)
			c.gates = append(c.gates, profileGates(key, policy.Profile, policy.AlsoAllow)...)
		}
		for _, name := range slices.Sorted(maps.Keys(t.ToolsBySender)) {
			c.gates = append(c.gates, r.listGates(child(l.toolsKey+".toolsBySender", name), t.ToolsBySender[name])...)
		}
		c.gates = append(c.gates, r.listGates(l.toolsKey+".subagents.tools", t.Subagents.Tools)...)
		if gates := r.listGates(l.toolsKey+".sandbox.tools", t.Sandbox.Tools); sandbox != SandboxOff {
			c.gates = append(c.gates, gates...)
		}
	}
	return c
}

// sharedConditions collects the conditions that bind all agents.
func (r *resolver) sharedConditions(doc *document) conditions {
	var c conditions
	c.include("", doc.Include)
	c.include("gateway.", doc.Gateway.Include)
	c.include("agents.", doc.Agents.Include)
	// gateway.tools.allow only lifts OpenClaw's own default denials.
	c.gates = r.listGates("gateway.tools", toolLists{Deny: doc.Gateway.Tools.Deny})
	r.search(&c, "gateway.roles", doc.Gateway.Roles)
	r.search(&c, "channels", doc.Channels)
	return c
}

// search finds conditions at any depth of a section whose shape is OpenClaw's business: each
// channel nests the tool lists of its chats and senders in its own way.
func (r *resolver) search(c *conditions, key string, value any) {
	if list, ok := value.([]any); ok {
		for i, item := range list {
			r.search(c, fmt.Sprintf("%s[%d]", key, i), item)
		}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return
	}
	c.include(key+".", object["$include"])
	if sandbox, _ := object["sandbox"].(string); strings.EqualFold(sandbox, "required") {
		c.restriction = cmp.Or(c.restriction, key+".sandbox is "+strictjson.Quote(sandbox))
	}
	if strings.HasSuffix(key, ".tools") || strings.Contains(key, ".toolsBySender") {
		lists := toolLists{Allow: texts(object["allow"]), AlsoAllow: texts(object["alsoAllow"]), Deny: texts(object["deny"])}
		c.gates = append(c.gates, r.listGates(key, lists)...)
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		r.search(c, child(key, name), object[name])
	}
}

// texts returns the strings of an untyped list, or a lone string as a list.
func texts(value any) (out []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			out = append(out, texts(item)...)
		}
	}
	return out
}

// child extends a key's path by a name that a user chose.
func child(key, name string) string {
	quoted := strictjson.Quote(name)
	return key + "." + quoted[1:len(quoted)-1]
}
