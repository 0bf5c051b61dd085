package openclaw

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
)

// convertSettings turns an openclaw.json, which it changes and which may be nil, into a reins.json.
func convertSettings(source object, home string, report *Report) ([]byte, error) {
	if source == nil {
		source = object{}
	}
	if source["agent"] != nil || source["routing"] != nil || at(source, "tools")["bash"] != nil {
		return nil, errors.New(`"agent", "routing" and "tools.bash" are an old layout that may hold restrictions: run "openclaw doctor --fix" first`)
	}
	p := picker{Report: report}
	p.only("", source, "tools", "agents", "skills", "gateway", "channels", "approvals")
	p.chat(source["approvals"])
	p.tools("tools.", source["tools"], nil)
	p.agents(p.only("agents.", source["agents"], "defaults", "entries", "list"), at(source, "tools", "exec"))
	load := p.only("skills.load.", p.only("skills.", source["skills"], "load")["load"], "extraDirs")
	p.directories("skills.load.", load, "extraDirs")
	p.conditions(source)
	if p.err != nil {
		return nil, p.err
	}
	p.reportPassed(configName)
	pruneEmpty(source)
	if exec := ensure(source, "tools", "exec"); exec["safeBins"] == nil {
		exec["safeBins"] = defaultSafeBins() // Reins's default also has jq
	}
	report.tookValues("", source)

	data, err := encode(source, "  ")
	if err != nil {
		return nil, err
	}
	result, err := config.Parse(home, data)
	if err != nil {
		return nil, withoutPlace(err)
	}
	report.tookRefusals(result, sortedKeys(at(source, "agents", "entries")))
	return data, nil
}

func (p *picker) agents(agents, globalExec object) {
	p.placement("agents.defaults.", p.only("agents.defaults.", agents["defaults"], "workspace", "sandbox"))
	p.listToEntries(agents)
	entries := at(agents, "entries")
	owner := defaultAgent(entries)
	for _, id := range sortedKeys(entries) {
		prefix := "agents.entries." + id + "."
		entry := p.only(prefix, entries[id], "workspace", "sandbox", "tools")
		p.placement(prefix, entry)
		p.tools(prefix+"tools.", entry["tools"], globalExec)
		// In OpenClaw, only the default agent gets the default workspace.
		if entry != nil && entry["workspace"] == nil && id != owner {
			entry["workspace"] = "workspace-" + strings.ToLower(id)
		}
		// There an agent's applyPatch replaces the global one whole, and with it a workspaceOnly of false.
		if patch := at(entry, "tools", "exec", "applyPatch"); patch != nil && patch["workspaceOnly"] == nil {
			patch["workspaceOnly"] = true
		}
	}
}

// listToEntries moves the older agents.list into agents.entries.
func (p *picker) listToEntries(agents object) {
	list, ok := agents["list"].([]any)
	if !ok {
		return
	}
	delete(agents, "list")
	entries := ensure(agents, "entries")
	for i, item := range list {
		entry, _ := item.(object)
		id, _ := entry["id"].(string)
		if id == "" || entries[id] != nil {
			p.err = fmt.Errorf(`key "agents.list[%d]" needs an id that no other agent has`, i)
		}
		delete(entry, "id")
		entries[id] = entry
	}
}

func defaultAgent(entries object) string {
	ids := sortedKeys(entries)
	if i := slices.IndexFunc(ids, func(id string) bool { return at(entries, id)["default"] == true }); i >= 0 {
		return ids[i]
	}
	if len(ids) == 1 {
		return ids[0]
	}
	return "main"
}

func (p *picker) placement(prefix string, o object) {
	if path, ok := o["workspace"].(string); ok && !portable(path) {
		p.drop(prefix, o, "workspace", notPortable)
	}
	sandbox := p.only(prefix+"sandbox.", o["sandbox"], "mode", "scope", "perSession", "workspaceAccess", "backend")
	if sandbox["perSession"] == true && sandbox["scope"] == nil {
		sandbox["scope"] = "session"
	}
	delete(sandbox, "perSession")
}

func (p *picker) tools(prefix string, value any, globalExec object) {
	tools := p.only(prefix, value, "exec", "profile", "allow", "alsoAllow", "deny", "fs", "elevated",
		"byProvider", "toolsBySender", "sandbox", "subagents")
	if at(tools, "elevated")["enabled"] == false {
		tools["elevated"] = object{"enabled": false}
	} else {
		p.drop(prefix, tools, "elevated", "in Reins it would let callers outside chat channels leave the sandbox too, so it stays off")
	}
	prefix += "exec."
	exec := at(tools, "exec")
	p.drop(prefix, exec, "reviewer", "it names a model of OpenClaw's")
	for _, key := range []string{"passEnv", "worker", "runAs", "approverGroup"} {
		p.drop(prefix, exec, key, "OpenClaw has no such setting")
	}
	p.only(prefix, exec, "host", "node", "mode", "security", "ask", "backgroundMs", "timeoutSeconds", "timeoutSec",
		"cleanupMs", "notifyOnExit", "pathPrepend", "applyPatch", "strictInlineEval", "safeBins", "safeBinTrustedDirs",
		"safeBinProfiles")
	p.directories(prefix, exec, "pathPrepend")
	p.directories(prefix, exec, "safeBinTrustedDirs")
	p.safeBins(prefix, exec, globalExec)
}

func defaultSafeBins() []string { return []string{"cut", "uniq", "head", "tail", "tr", "wc"} }

// safeBins drops those that OpenClaw doesn't admit although they are listed.
func (p *picker) safeBins(prefix string, exec, globalExec object) {
	p.filter(prefix, exec, "safeBins", "OpenClaw never admits it as a safe bin", func(name string) bool {
		name = strings.ToLower(strings.TrimSpace(name))
		if slices.Contains([]string{"jq", "awk", "gawk", "mawk", "nawk", "sed", "gsed"}, name) {
			return false
		}
		return slices.Contains(append(defaultSafeBins(), "grep", "sort"), name) ||
			at(exec, "safeBinProfiles", name) != nil || at(globalExec, "safeBinProfiles", name) != nil
	})
}

const notPortable = "a relative path or a ${VARIABLE} would name another folder in Reins: write it out"

func portable(path string) bool {
	return !strings.Contains(path, "${") && (filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/"))
}

func (p *picker) directories(prefix string, o object, key string) {
	p.filter(prefix, o, key, notPortable, portable)
}

// pruneEmpty deletes the objects that picking left empty. An empty safe-bin profile means something.
func pruneEmpty(o object) {
	for key, value := range o {
		if child, ok := value.(object); ok && key != "safeBinProfiles" {
			if pruneEmpty(child); len(child) == 0 {
				delete(o, key)
			}
		}
	}
}

// tookRefusals points out the imported settings that stop all of an agent's commands.
func (r *Report) tookRefusals(result *config.Config, ids []string) {
	for _, id := range append([]string{""}, ids...) {
		var line string
		agent := result.Agent(id)
		switch allowed, key := agent.Allows("exec"); {
		case agent.Restriction != "":
			line = fmt.Sprintf("%s, which binds only some callers in OpenClaw. Reins can't tell those from the rest, so it refuses "+
				"all the commands that this may cover until you take it out of %s", agent.Restriction, config.FileName)
		case !allowed:
			line = fmt.Sprintf("%s turns exec off, in Reins too. If it was only there to turn off OpenClaw's own exec tool, "+
				"take it out of %s", key, config.FileName)
		}
		if line != "" && !slices.Contains(r.Took, line) {
			r.took("%s", line)
		}
	}
}
