package policy

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reins/reins/services/rulepattern"
)

// A glob's shortcuts rule out nothing that it matches, and its spelling of a path differs only in letter case.
func FuzzGlob(f *testing.F) {
	f.Add("/opt/Tools/**/bin/RG", "/opt/tools/a/bin/rg")
	f.Add("/usr/{bin,sbin}/[a-c]?t", "/USR/bin/cat")
	f.Add("/İ/*", "/i/K")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		g := newGlob(pattern)
		if rulepattern.CheckGlob(g.text) != nil || !utf8.ValidString(pattern+" "+text) || len(pattern) > 40 || path.Clean(text) != text || !path.IsAbs(text) {
			return
		}
		spelled, matches := spell(g.text, text)
		if matches && (fold(spelled) != fold(text) || !doublestar.MatchUnvalidated(g.text, spelled)) {
			t.Fatalf("it is spelled %q", spelled)
		}
		if matches && (g.name != "" && g.name != fold(path.Base(text)) || !strings.HasPrefix(fold(text)+"/", g.lead)) {
			t.Fatalf("%+v would pass over it", g)
		}
	})
}
