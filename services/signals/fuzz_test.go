package signals

import (
	"slices"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"int", " SIGKILL", "15", "SIG9", "0", "sigsigint"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := Parse(text); err == nil {
			if again, _ := Parse(name); again != name || !slices.Contains(sendable, name[len("SIG"):]) {
				t.Fatalf("got %q, and then %q", name, again)
			}
		}
	})
}
