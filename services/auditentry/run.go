package auditentry

import (
	"slices"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/redact"
)

const (
	maxGrounds = 16
	// MaxText bounds a rule, a reason or a warning.
	MaxText = 2000
)

// RulingOf returns what is kept of a judgement.
func RulingOf(judgement *pb.Judgement, secrets redact.Secrets) *pb.Ruling {
	ruling := &pb.Ruling{Verdict: judgement.GetVerdict(), Reason: Clip(secrets.Mask(judgement.GetReason()), MaxText)}
	if ruling.Verdict == pb.Verdict_VERDICT_ALLOW && len(judgement.Segments) == 0 {
		ruling.Grounds = []*pb.Ruling_Ground{{Rule: "mode full", Layer: "every layer"}}
	}
	for _, segment := range judgement.GetSegments() {
		if segment.Verdict != ruling.Verdict || segment.Rule+segment.Layer == "" || len(ruling.Grounds) == maxGrounds {
			continue
		}
		ground := &pb.Ruling_Ground{Rule: Clip(secrets.Mask(segment.Rule), MaxText), Layer: segment.Layer}
		if !slices.ContainsFunc(ruling.Grounds, func(known *pb.Ruling_Ground) bool { return known.Rule == ground.Rule && known.Layer == ground.Layer }) {
			ruling.Grounds = append(ruling.Grounds, ground)
		}
	}
	return ruling
}
