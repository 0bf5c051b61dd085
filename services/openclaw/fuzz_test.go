package openclaw

import (
	"errors"
	"strings"
	"testing"

	"github.com/reins/reins/services/config"
)

// An import writes files that Reins can load, or nothing.
func FuzzImport(f *testing.F) {
	f.Add(`{tools: {exec: {mode: "ask", safeBins: ["jq"]}, deny: ["process"]}, agents: {list: [{id: "Ops", sandbox: {mode: "all"}}]}}`, denyAll)
	f.Add(`{channels: {irc: {groups: {a: {tools: {deny: ["exec"]}}}}}, skills: {load: {extraDirs: ["~/s"]}}, approvals: {exec: {targets: [{channel: "slack", to: "U1"}]}}}`,
		`{version: 1, agents: {default: {ask: "always", allowlist: [" date ", {pattern: "~/**/[a]{b}", argPattern: "^x"}]}, "*": {security: "full"}}}`)
	f.Fuzz(func(t *testing.T, settings, approvals string) {
		if strings.Contains(settings, "$") || strings.Contains(settings, `\`) {
			return // $include would read this machine's files.
		}
		o := options(t, files{configName: settings, approvalsName: approvals})
		_, refusal := Import(o)
		written := contents(t, o.Home)
		unloadable := errors.Join(config.Open(o.Home).Problem(), config.OpenApprovals(o.Home).Problem())
		if unloadable != nil || (refusal == nil) != (len(written) > 0) {
			t.Fatalf("refused: %v\nloading: %v\nwritten: %q", refusal, unloadable, written)
		}
	})
}
