package approvalview

import (
	"slices"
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

func TestWhatNeedsApprovalComesLastAndOnce(t *testing.T) {
	const reason = "it writes to a file"
	miss := func(text string) *pb.Judgement_Segment {
		return &pb.Judgement_Segment{Text: text, Verdict: pb.Verdict_VERDICT_ASK, Reason: reason, Layer: "reins.json"}
	}
	allowed := slices.Repeat([]*pb.Judgement_Segment{{Text: "true", Verdict: pb.Verdict_VERDICT_ALLOW}}, 40)
	text := Describe(&pb.Approval{Subject: &pb.Subject{
		Tool: "exec", Command: []byte("a >x; b >y" + strings.Repeat("\ntrue", 40)), WhyNoOffer: `no rule can admit "a >x": ` + reason,
		Judgement: &pb.Judgement{Reason: `"a >x" needs approval: ` + reason, Segments: append([]*pb.Judgement_Segment{miss("a >x"), miss("b >y")}, allowed...)},
	}})
	const end = "  ask        a >x\n  ask        b >y\n  why        " + reason + "; reins.json\n"
	if !strings.HasSuffix(text, end) || strings.Count(text, reason) != 1 {
		t.Errorf("got:\n%s", text)
	}
}
