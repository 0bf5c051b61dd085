package link

import (
	"testing"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestPaceFollowsTheNetwork(t *testing.T) {
	type phase struct{ bytesPerSecond, least, most int64 }
	fast, slow := phase{100 << 20, 1 << 20, 1 << 20}, phase{32 << 10, minChunk, 16 << 10}
	for name, c := range map[string]struct {
		latency time.Duration
		phases  []phase
	}{
		"slow":            {time.Millisecond, []phase{slow}},
		"far but fast":    {600 * time.Millisecond, []phase{fast}},
		"slow for a time": {time.Millisecond, []phase{fast, slow, fast}},
	} {
		var p pace
		now := time.Now()
		for _, phase := range c.phases {
			for round := range 20 {
				query := &pb.OutputQuery{Lossless: true, HeadBytes: 1 << 20}
				if p.limit(query, now); round >= 10 && (query.HeadBytes < phase.least || query.HeadBytes > phase.most) {
					t.Errorf("%s: a chunk of %d at %d bytes a second", name, query.HeadBytes, phase.bytesPerSecond)
				}
				p.sending(&pb.Excerpt{Spans: []*pb.Excerpt_Span{{Data: make([]byte, query.HeadBytes)}}}, now)
				now = now.Add(c.latency + time.Duration(query.HeadBytes)*time.Second/time.Duration(phase.bytesPerSecond))
			}
		}
	}
}
