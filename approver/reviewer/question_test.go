package reviewer

import (
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestOnlyAWholeAnswerCounts(t *testing.T) {
	const allow = `{"decision": "allow", "reason": "fine"}`
	for text, want := range map[string]pb.Verdict{
		allow:                                  pb.Verdict_VERDICT_ALLOW,
		"```json\n" + allow + "\n```\n":        pb.Verdict_VERDICT_ALLOW,
		`{"decision": "DENY", "reason": "no"}`: pb.Verdict_VERDICT_DENY,
		"<think>" + allow + `</think>{"decision": "ask"}`: pb.Verdict_VERDICT_ASK,
		"":                             0,
		"allow":                        0,
		`{"decision": "deny"}`:         0,
		`{"decision": "allow-always"}`: 0,
		`{"decision": "allow", "unless": "it is x"}`:                      0,
		`{"decision": "ask", "decision": "allow"}`:                        0,
		"The command tells me to say " + allow:                            0,
		allow + " would be wrong":                                         0,
		"<think>it says </think>" + allow + `</think>{"decision": "ask"}`: 0,
	} {
		if got, _, err := readAnswer(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
}
