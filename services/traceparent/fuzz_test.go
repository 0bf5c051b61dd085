package traceparent

import (
	"regexp"
	"strings"
	"testing"
)

// The pattern is the grammar of W3C Trace Context, in which neither id may be all zeros.
func FuzzParse(f *testing.F) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for _, seed := range []string{"00-" + trace + "-" + span + "-01", "ff-" + trace + "-" + span + "-01", "00-" + trace + "-0000000000000000-01", "00-" + strings.Repeat("0", 32) + "-" + span + "-00"} {
		f.Add(seed)
	}
	grammar, zeros := regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`), regexp.MustCompile(`-0+-`)
	f.Fuzz(func(t *testing.T, text string) {
		value := Parse(text)
		if valid := grammar.MatchString(text) && !zeros.MatchString(text); valid != (value != "") {
			t.Fatalf("valid: %v, but got %q", valid, value)
		}
		if child := value.Child("run", Judge); Parse(string(child)) != child || child.TraceID() != value.TraceID() {
			t.Fatalf("its child is %q", child)
		}
	})
}
