package shellquote

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A shell's parser reads the words back.
func FuzzJoin(f *testing.F) {
	f.Add("it's", "$HOME *")
	f.Add("", "~\n\\")
	f.Fuzz(func(t *testing.T, first, second string) {
		// This parser drops the CR of a CRLF.
		if both := first + " " + second; !utf8.ValidString(both) || strings.ContainsAny(both, "\x00\r") {
			return
		}
		want := []string{"program", first, second}
		file, err := syntax.NewParser().Parse(strings.NewReader(Join(want)), "")
		if err != nil || len(file.Stmts) != 1 {
			t.Fatalf("%q: %v", Join(want), err)
		}
		if got, err := expand.Fields(nil, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q was read as %q, %v", Join(want), got, err)
		}
	})
}
