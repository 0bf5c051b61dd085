package openclaw

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// carryOver adds the deny and ask rules of the approvals file that is in place to the one that
// would replace it. OpenClaw has no such rules, so nothing in an import could stand in for them.
func carryOver(next file, report *Report) ([]byte, error) {
	data, err := config.ReadFile(next.path)
	if errors.Is(err, fs.ErrNotExist) {
		return next.data, nil
	} else if err != nil {
		return nil, err
	}
	own, err := config.ParseApprovals(data)
	if err != nil {
		return nil, fmt.Errorf("%s can't be read, so its deny and ask rules would be lost: fix it or move it away: %w", next.path, err)
	}
	imported, err := config.ParseApprovals(next.data)
	var document object
	if err := errors.Join(err, strictjson.DecodeFile(next.data, &document)); err != nil {
		return nil, err
	}
	carried := false
	for _, id := range slices.Sorted(maps.Keys(own.Agents)) {
		old, fresh := own.Agents[id], imported.Agents[id]
		carry := func(list approvalsfile.List, rules, present []config.Rule) {
			for _, rule := range missing(rules, present) {
				agent := ensure(document, "agents", id)
				entries, _ := agent[string(list)].([]any)
				agent[string(list)], carried = append(entries, rule), true
				report.Kept = append(report.Kept, fmt.Sprintf("agents.%s.%s: %s", id, list, approvalsfile.Describe(rule)))
			}
		}
		carry(approvalsfile.Denylist, old.Denylist, fresh.Denylist)
		carry(approvalsfile.Asklist, old.Asklist, fresh.Asklist)
		for _, rule := range missing(old.Allowlist, fresh.Allowlist) {
			report.Dropped = append(report.Dropped, fmt.Sprintf("agents.%s.allowlist: %s", id, approvalsfile.Describe(rule)))
		}
		for _, preset := range old.Presets {
			report.Dropped = append(report.Dropped, fmt.Sprintf("agents.%s.presets: %s", id, preset))
		}
		report.droppedLevels("agents."+id, old.ApprovalLevels, fresh.ApprovalLevels)
	}
	if report.droppedLevels("defaults", own.Defaults, imported.Defaults); !carried {
		return next.data, nil
	}
	return encode(document, "  ")
}

// missing returns the rules that have no equal in present.
func missing(rules, present []config.Rule) []config.Rule {
	described := map[string]bool{}
	for _, rule := range present {
		described[approvalsfile.Describe(rule)] = true
	}
	return slices.DeleteFunc(slices.Clone(rules), func(rule config.Rule) bool { return described[approvalsfile.Describe(rule)] })
}

func (r *Report) droppedLevels(key string, old, fresh config.ApprovalLevels) {
	note := func(name, old, fresh string) {
		if old != "" && old != fresh {
			r.Dropped = append(r.Dropped, fmt.Sprintf("%s.%s: %q", key, name, old))
		}
	}
	note("security", string(old.Security), string(fresh.Security))
	note("ask", string(old.Ask), string(fresh.Ask))
	note("askFallback", string(old.AskFallback), string(fresh.AskFallback))
}
