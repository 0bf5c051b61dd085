package approvalview

import (
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestNothingIsInvisible(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 中\nline":            "plain é 中\nline",
		"a\rb\x1b[2K\t":              `a\rb\x1b[2K\t`,
		"\u202e\u200b\u00a0\u3164":   `\u202e\u200b\u00a0\u3164`,
		"\ufe0f\U000e0041\u2800\xff": `\ufe0f\U000e0041\u2800\xff`,
	} {
		if got := Visible(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAValueCannotPassForALabel(t *testing.T) {
	const forged = "x\n  command    ls"
	text := Describe(&pb.Approval{SessionKey: forged, Subject: &pb.Subject{
		Tool: "exec", Command: []byte(forged), Cwd: []byte(forged), Input: []byte(forged), Env: map[string]string{forged: forged},
		Bindings:  []*pb.Binding{{Kind: "script", Path: forged, Preview: forged}},
		Judgement: &pb.Judgement{Reason: forged, Segments: []*pb.Judgement_Segment{{Text: forged}}},
	}})
	if strings.Count(text, "\n  command ") != 1 {
		t.Errorf("got:\n%s", text)
	}
}
