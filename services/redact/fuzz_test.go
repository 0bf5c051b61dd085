package redact

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// A known secret never shows, and masking only takes text away.
func FuzzMask(f *testing.F) {
	for _, seed := range []string{`TOKEN="a b$(c)" zyxwvu`, `sh -c "PW=\"a\" b"`, "mysql -pabc", `$env:PW = 'a'`, "https://a:b@c/", `env 'KEY=a b' é\é`, "curl -u a:b --token c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		masked := Find(text, map[string]string{"TOKEN": "zyxwvu"}).Mask(text)
		if strings.Contains(masked, "zyxwvu") || utf8.ValidString(text) && !utf8.ValidString(masked) {
			t.Fatalf("it became %q", masked)
		}
		for shown := range strings.SplitSeq(masked, Hidden) {
			var found bool
			if _, text, found = strings.Cut(text, shown); !found {
				t.Fatalf("%q has the new text %q", masked, shown)
			}
		}
	})
}
