package rulepattern

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

func TestMatchesAsJavaScript(t *testing.T) {
	var matchers sync.WaitGroup
	defer matchers.Wait()
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{`^status$`, "status", true},
		{`^status$`, "status\n", false},
		{`^log .*$`, "log a\nb", false},
		{`^a.b$`, "a\u2028b", false},
		{`^\d$`, "٣", false},
		{`\bpush\b`, "épush", true},
		{`^(?!.*--force)push`, "push --force", false},
		{`^..$`, "😀", true},
		{`\w😀`, "-a😀", true},
		{`\w\ud83d\ude00`, "-a😀", true},
		{`^[a-z-[b]]$`, "b]", true},
	} {
		args, err := CompileArgs(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for range 4 {
			matchers.Go(func() {
				if got, err := args.Match(c.text); got != c.want || err != nil {
					t.Errorf("%q on %q: %v, %v", c.pattern, c.text, got, err)
				}
			})
		}
	}
}

func TestBadPatterns(t *testing.T) {
	deep := strings.Repeat("(", 5000) + strings.Repeat(")", 5000)
	for _, pattern := range []string{`(`, `*`, `[b-a]`, `(?i)a`, `(?>a)`, `😀)(`, `😀\`, deep, strings.Repeat("a", 1<<17)} {
		if _, err := CompileArgs(pattern); err == nil {
			t.Errorf("%.20q compiled", pattern)
		}
	}
}

func TestCostlyMatchesAreGivenUp(t *testing.T) {
	for pattern, text := range map[string]string{
		`^(\w+\s?)*\1$`:  strings.Repeat("a", 80) + "!",
		`^(?:(a)|(b))*$`: strings.Repeat("ab", 1<<19),
	} {
		args, err := CompileArgs(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if matched, err := args.Match(text); matched || !errors.Is(err, ErrTooCostly) {
			t.Errorf("%s: %v, %v", pattern, matched, err)
		}
	}
}

func TestCheckGlob(t *testing.T) {
	for pattern, valid := range map[string]bool{"~/p/**/bin/{rg,fd}": true, "/bin/[[]": true, "/bin/[": false, "{a": false} {
		if err := CheckGlob(pattern); (err == nil) != valid {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}
