package approvalview

import (
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Only the second word decides, whatever the id and the reason say.
func FuzzParseDirective(f *testing.F) {
	for _, seed := range []string{"abcde allow-once", " abcde\tDENY not allow-always\n", "allow-once", "a\u00a0allow-always", "a expired"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		directive, err := ParseDirective(text)
		if err != nil {
			return
		}
		if directive.Decision < pb.Decision_DECISION_ALLOW_ONCE || directive.Decision > pb.Decision_DECISION_DENY || !strings.EqualFold(strings.Fields(text)[1], Decision(directive.Decision)) {
			t.Fatalf("got %+v", directive)
		}
		if again, _ := ParseDirective(directive.ID + " " + Decision(directive.Decision) + " " + directive.Reason); again != directive {
			t.Fatalf("%+v became %+v", directive, again)
		}
	})
}
