package config

import (
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

const (
	toolExec       = "exec"
	toolProcess    = "process"
	toolApplyPatch = "apply_patch"
	toolNodes      = "nodes"
)

// ToolNames lists the tools that settings can deny.
func ToolNames() []string { return []string{toolExec, toolProcess, toolApplyPatch, toolNodes} }

func canonicalTool(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "bash":
		return toolExec
	case "apply-patch":
		return toolApplyPatch
	}
	return name
}

// groupNames lists OpenClaw's tool groups.
func groupNames() []string {
	return strings.Fields(`group:runtime group:fs group:nodes group:openclaw group:agents group:automation
		group:media group:memory group:messaging group:plugins group:sessions group:ui group:web`)
}

// covers reports whether a list's item (a name, alias, group or wildcard) stands for tool.
func covers(item, tool string) bool {
	switch item = canonicalTool(item); item {
	case "group:runtime":
		return tool == toolExec || tool == toolProcess
	case "group:fs":
		return tool == toolApplyPatch
	case "group:nodes", "group:openclaw":
		return tool == toolNodes
	}
	return wildcardMatch(item, tool)
}

// wildcardMatch knows only "*", which stands for any text.
func wildcardMatch(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if !ok {
			break
		}
		_, name, ok = strings.Cut(name, part)
	}
	return ok && strings.HasSuffix(name, parts[len(parts)-1])
}

// gate is one setting that a tool has to get past.
type gate struct {
	key, value string // value is for messages
	items      []string
	isAllow    bool // items are the only tools let through, not the ones stopped
}

func (g gate) stops(tool string) bool {
	listed := slices.ContainsFunc(g.items, func(item string) bool {
		// As in OpenClaw, allowing write allows apply_patch, but denying write doesn't deny it.
		return covers(item, tool) || g.isAllow && tool == toolApplyPatch && covers(item, "write")
	})
	return listed != g.isAllow
}

// denials maps each stopped tool to the key of the first gate that stops it.
func denials(gates []gate) map[string]string {
	deniedBy := map[string]string{}
	for _, tool := range ToolNames() {
		for _, g := range gates {
			// A patch can do whatever a command can, so it goes where exec goes.
			if g.stops(tool) || tool == toolApplyPatch && g.stops(toolExec) {
				deniedBy[tool] = g.key
				break
			}
		}
	}
	return deniedBy
}

// gates returns the settings that bind every call of an agent. The allow and deny lists of all
// layers apply; the profile, and the alsoAllow that widens it, come from the last layer with one.
func (r *resolver) gates(layers []layer) []gate {
	var gates, profile, patchOff, patchModels []gate
	var alsoAllow []string
	for _, l := range layers {
		gates = append(gates, r.listGates(l.toolsKey, l.tools.toolLists)...)
		if l.tools.AlsoAllow != nil {
			alsoAllow = l.tools.AlsoAllow
		}
	}
	for _, l := range layers {
		if l.tools.Profile != "" {
			profile = profileGates(l.toolsKey, l.tools.Profile, alsoAllow)
		}
		patch, key := l.tools.Exec.ApplyPatch, l.toolsKey+".exec.applyPatch"
		if patch.Enabled != nil {
			patchOff = patchGates(key+".enabled", !*patch.Enabled)
		}
		if patch.AllowModels != nil { // a call doesn't say which model made it
			patchModels = patchGates(key+".allowModels", len(patch.AllowModels) > 0)
		}
	}
	return slices.Concat(gates, profile, patchOff, patchModels)
}

func patchGates(key string, closed bool) []gate {
	if !closed {
		return nil
	}
	return []gate{{key: key, items: []string{toolApplyPatch}}}
}

func profileGates(key string, profile toolProfile, alsoAllow []string) []gate {
	g := gate{key: key + ".profile", value: strictjson.Quote(string(profile)), items: alsoAllow, isAllow: true}
	switch profile {
	case "", "full":
		return nil
	case "coding":
		g.items = slices.Concat(alsoAllow, []string{"group:runtime", "group:fs"})
	}
	return []gate{g}
}

// listGates returns the gates of the lists under key. An empty allow list stops nothing.
func (r *resolver) listGates(key string, lists toolLists) []gate {
	var gates []gate
	for _, item := range lists.Deny {
		r.checkDenied(key+".deny", item)
	}
	if len(lists.Deny) > 0 {
		gates = append(gates, gate{key: key + ".deny", value: quoteList(lists.Deny), items: lists.Deny})
	}
	if len(lists.Allow) > 0 {
		items := slices.Concat(lists.Allow, lists.AlsoAllow)
		gates = append(gates, gate{key: key + ".allow", value: quoteList(lists.Allow), items: items, isAllow: true})
	}
	return gates
}

// checkDenied refuses a slip that would leave one of our tools allowed. Other names are fine:
// they are OpenClaw's tools and its plugins'.
func (r *resolver) checkDenied(key, item string) {
	name := canonicalTool(item)
	r.literal(key, name)
	if strings.ContainsAny(name, ", ") {
		r.fail(key, "must hold one tool an item, found %s", strictjson.Quote(item))
	}
	if strings.Contains(name, "*") {
		return
	}
	near := strictjson.Nearest(name, slices.Concat(ToolNames(), groupNames()))
	if near != name && slices.ContainsFunc(ToolNames(), func(tool string) bool { return covers(near, tool) }) {
		r.fail(key, `has the unknown tool %s: did you mean %q? (If it is another program's tool, end it with "*".)`,
			strictjson.Quote(item), near)
	}
}

func quoteList(items []string) string {
	const most = 8
	var quoted []string
	for _, item := range items[:min(len(items), most)] {
		quoted = append(quoted, strictjson.Quote(item))
	}
	if len(items) > most {
		quoted = append(quoted, "...")
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
