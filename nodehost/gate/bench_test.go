//go:build unix

package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func BenchmarkCheck(b *testing.B) {
	thousand := func(format string) string {
		var rules strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&rules, format+",", i)
		}
		return rules.String()
	}
	for _, row := range []struct{ name, mode, rules string }{
		{"full", "full", ""},
		{"one rule", "allowlist", `"allowlist": ["git"]`},
		{"1000 names", "allowlist", `"allowlist": [` + thousand(`"tool%d"`) + `"git"]`},
		{"1000 globs", "allowlist", `"allowlist": [` + thousand(`"/opt/tool%d/**"`) + `"git"]`},
		{"1000 globs for one name", "allowlist", `"allowlist": [` + thousand(`"/opt/tool%d/**/git"`) + `"git"]`},
		{"1000 argPatterns for one program", "allowlist", `"allowlist": [` + thousand(`{"pattern": "git", "argPattern": "^task%d\\b"}`) + `"git"]`},
		{"1000 deny globs", "full", `"denylist": [` + thousand(`"/opt/tool%d/**"`) + `"touch"]`},
	} {
		b.Run(row.name, func(b *testing.B) {
			f := newFixture(b)
			f.mode = row.mode
			f.rules(row.rules)
			r := f.request("git status --short")
			Check(r)
			for b.Loop() {
				if j := Check(r).Judgement; j.Verdict != allow {
					b.Fatal(j.Reason)
				}
			}
		})
	}
}

func BenchmarkHugeCommand(b *testing.B) {
	hostile := hostileCommands()
	for _, name := range slices.Sorted(maps.Keys(hostile)) {
		b.Run(name, func(b *testing.B) {
			r := newFixture(b).request(hostile[name])
			for b.Loop() {
				Check(r)
			}
		})
	}
}
