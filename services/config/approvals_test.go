package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenClawApprovalsLoad(t *testing.T) {
	a, err := OpenApprovals("testdata").Load()
	if err != nil {
		t.Fatal(err)
	}
	rules := a.Agents["main"].Allowlist
	equal(t, "rules", []string{rules[0].Pattern, rules[1].ArgPattern}, []string{"date", `^(status|log)\b`})
	equal(t, "ops", a.Agents["ops"].Denylist, []Rule{{Pattern: "shutdown", Reason: "ask the on-call engineer"}})
}

func TestOpenClawsOwnEncodingsAdmitNothing(t *testing.T) {
	a, err := ParseApprovals([]byte(`{agents: {main: {allowlist: [
		{pattern: "=command:0123456789abcdef", source: "allow-always"},
		{pattern: "=node-command:0123456789abcdef"},
		{pattern: "/usr/bin/[", argPattern: "sha256:cwd-argv:v1:00"},
		{pattern: "git", argPattern: "sha256:argv:00"},
		{pattern: "git", argPattern: "^[^\u0000]*$"},
		{pattern: "curl", source: "allow-always", id: "1b4e28ba-2fa1-41d2-883f-0016d3cca427"},
		{pattern: "manual", id: "2b4e28ba-2fa1-41d2-883f-0016d3cca427"},
		{pattern: "ours", source: "allow-always", id: "1b4e28ba"},
	]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	var active []string
	for _, rule := range a.Agents["main"].Allowlist {
		active = append(active, rule.Pattern)
	}
	equal(t, "active", active, []string{"manual", "ours"})
	equal(t, "inactive", len(a.Agents["main"].Inactive), 6)
}

func TestNoArgsDifferFromAnyArgs(t *testing.T) {
	a, err := ParseApprovals([]byte(`{agents: {a: {presets: ["Coding"], allowlist: [{pattern: "x", args: []}, {pattern: "y", lastUsedAt: null, lastUsedCommand: null}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "agent", a.Agents["a"], AgentApprovals{
		Presets: []string{"coding"}, Allowlist: []Rule{{Pattern: "x", Args: []string{}}, {Pattern: "y"}},
	})
}

func BenchmarkLoadUnchanged(b *testing.B) {
	home := b.TempDir()
	var rules []Rule
	for i := range 1000 {
		rules = append(rules, Rule{ID: "1b4e28ba", Pattern: fmt.Sprintf("/opt/tool-%d/bin/*", i), ArgPattern: fmt.Sprintf("^run-%d", i)})
	}
	data, _ := json.MarshalIndent(map[string]any{"agents": map[string]any{"main": map[string]any{"allowlist": rules}}}, "", "  ")
	if err := os.WriteFile(filepath.Join(home, ApprovalsFileName), data, 0o600); err != nil {
		b.Fatal(err)
	}
	file := OpenApprovals(home)
	for b.Loop() {
		if _, err := file.Load(); err != nil {
			b.Fatal(err)
		}
	}
}

func TestApprovalsRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{version: 2}`:                                                     "only version 1",
		`{rules: [], version: 2}`:                                          "only version 1",
		`{version: 1, defaults: {securty: "deny"}}`:                        `did you mean "security"?`,
		`{defaults: {denylist: ["rm"]}}`:                                   `unknown key "defaults.denylist"`,
		`{agents: {main: {denylist: [{reason: "x"}]}}}`:                    `"agents.main.denylist[0]" needs a pattern`,
		`{agents: {a: {allowlist: ["=command:0", "/bin/[a"]}}}`:            `"agents.a.allowlist[1].pattern" has the bad glob`,
		`{agents: {a: {denylist: ["rm "]}}}`:                               `"agents.a.denylist[0].pattern" has space around it`,
		`{agents: {a: {asklist: [{pattern: "x", argPattern: "("}]}}}`:      `"agents.a.asklist[0].argPattern" has the bad regular expression "("`,
		`{agents: {a: {asklist: [{pattern: "x", argPattern: "\bpush"}]}}}`: `write \\b for a word boundary`,
		`{agents: {a: {denylist: [{pattern: "x", cwd: "~/src"}]}}}`:        `"agents.a.denylist[0].cwd" must be an absolute path`,
		`{agents: {a: {presets: ["codin"]}}}`:                              `"agents.a.presets[0]" is unknown: a preset must be one of read-only, coding`,
		`{agents: {main: {}, MAIN: {}}}`:                                   "twice",
		`{agents: {"ops-*": {security: "deny"}}}`:                          "needs an agent id",
	} {
		if _, err := ParseApprovals([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
