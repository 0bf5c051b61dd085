package rulepattern

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Where Go's syntax and JavaScript's mean the same, the two engines agree. A quoted text always matches itself alone.
func FuzzArgs(f *testing.F) {
	for _, seed := range []string{`^(status|log)\b`, `a.*b+$`, `[^a-c]?x`, `(?<n>a)\k<n>`, `😀{2}`, `(?i)a`, `[\]`, `(a*)*b`} {
		f.Add(seed, "status a😀b")
	}
	shared := regexp.MustCompile(`^([a-z ^$|)(]|[a-z.)][*+?]?|\[\^?[a-z][a-z-]*\]|\\[dwb])*$`)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if literal, err := compile("^" + regexp.QuoteMeta(text) + "$"); err == nil {
			same, sameErr := literal.Match(text)
			if longer, _ := literal.Match(text + "\n"); !same && sameErr == nil || longer {
				t.Fatalf("quoted, the text matches itself: %v, and more: %v", same, longer)
			}
		}
		args, err := compile(pattern)
		if err != nil {
			return
		}
		got, err := args.Match(text)
		reference, referenceErr := regexp.Compile(pattern)
		if err == nil && referenceErr == nil && shared.MatchString(pattern) && !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) && got != reference.MatchString(text) {
			t.Fatalf("got %v", got)
		}
	})
}

func FuzzQuoteGlob(f *testing.F) {
	f.Add("/opt/[a]/{b,c}/*?", "/opt/a/b/cd")
	f.Add("/a/**/b]", "/a/b]")
	f.Fuzz(func(t *testing.T, path, other string) {
		glob := QuoteGlob(path)
		if err := CheckGlob(glob); err != nil {
			t.Fatal(err)
		}
		if utf8.ValidString(path) && utf8.ValidString(other) && (!doublestar.MatchUnvalidated(glob, filepath.ToSlash(path)) || other != filepath.ToSlash(path) && doublestar.MatchUnvalidated(glob, other)) {
			t.Fatalf("%q does not match just its path", glob)
		}
	})
}
