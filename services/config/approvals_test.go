package config

import (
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
	equal(t, "main", a.Restriction("main"), "")
	equal(t, "ops", a.Restriction("ops"), `agents.ops.denylist has "shutdown" with the reason "ask the on-call engineer"`)
}

func TestApprovalsLayers(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                             "",
		`{defaults: {security: "Deny"}}`: `defaults.security is "deny"`,
		`{defaults: {security: "deny"}, agents: {"*": {security: "full"}}}`:          "",
		`{defaults: {ask: "always"}, agents: {main: {security: "full"}}}`:            `defaults.ask is "always"`,
		`{agents: {"*": {ask: "always"}, main: {ask: "off"}}}`:                       "",
		`{agents: {"*": {asklist: ["git"]}, main: {asklist: [], security: "full"}}}`: `agents.*.asklist has "git"`,
		`{agents: {default: {security: "allowlist"}}}`:                               `agents.default.security is "allowlist"`,
		`{agents: {other: {security: "deny"}}}`:                                      "",
	} {
		a, err := parseApprovals([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		equal(t, text, a.Restriction("main"), want)
	}
}

func TestApprovalsRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{version: 2}`:                                  "only version 1",
		`{rules: [], version: 2}`:                       "only version 1",
		`{version: 1, defaults: {securty: "deny"}}`:     `did you mean "security"?`,
		`{defaults: {denylist: ["rm"]}}`:                `unknown key "defaults.denylist"`,
		`{agents: {main: {denylist: [{reason: "x"}]}}}`: `"agents.main.denylist[0]" needs a pattern`,
		`{agents: {main: {}, MAIN: {}}}`:                "twice",
		`{agents: {"ops-*": {security: "deny"}}}`:       "needs an agent id",
	} {
		if _, err := parseApprovals([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
