package approvalview

import (
	"slices"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestMarkedPartsAddUpToTheCommand(t *testing.T) {
	at := func(start, end int32, verdict pb.Verdict) *pb.Judgement_Segment {
		return &pb.Judgement_Segment{Start: start, End: end, Verdict: verdict}
	}
	got := Mark("ls; a $(b) \r", &pb.Judgement{Segments: []*pb.Judgement_Segment{
		at(8, 9, pb.Verdict_VERDICT_DENY), at(0, 2, pb.Verdict_VERDICT_ALLOW), at(4, 99, pb.Verdict_VERDICT_ASK), at(-5, -9, pb.Verdict_VERDICT_ASK),
	}}).Parts
	if want := []Part{{"ls; ", ""}, {"a $(", "ask"}, {"b", "deny"}, {`) \r`, "ask"}}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
