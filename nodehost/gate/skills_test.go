package gate

import (
	"slices"
	"strings"
	"testing"
)

// Only the front matter declares programs.
func FuzzParseSkill(f *testing.F) {
	f.Add("---\nname: a: b\nmetadata: {\"openclaw\": {\"requires\": {\"bins\": [\"jq\"]}}}\n---\n")
	f.Add("\ufeff---\r\nmetadata:\r\n  clawdbot:\r\n    install:\r\n      - bins: [a]\r\nmore: 1\r\n---")
	f.Fuzz(func(t *testing.T, text string) {
		programs := parseSkill(text)
		if more := parseSkill(text + "\nmetadata: {openclaw: {requires: {bins: [other]}}}\n---"); strings.Contains(text, "\n---") && !slices.Equal(more, programs) {
			t.Fatalf("%q became %q", programs, more)
		}
	})
}
