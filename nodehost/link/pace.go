package link

import (
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	minChunk = 4 << 10
	// queueTime is how long a chunk may keep the network busy, beyond two of the quickest round trips.
	queueTime = 200 * time.Millisecond
)

// pace sizes the chunks of streamed output to the network. A megabyte at once fills
// a slow network's queue, which then drops the control stream's packets too.
type pace struct {
	chunk    int64
	quickest time.Duration
	// sent is the size of the last chunk, which left at sentAt.
	sent   int64
	sentAt time.Time
}

// limit shrinks a streaming read, whose arrival shows that the last chunk is through.
func (p *pace) limit(query *pb.OutputQuery, now time.Time) {
	if !query.GetLossless() {
		return
	}
	if round := now.Sub(p.sentAt); p.sent > 0 {
		if p.quickest == 0 || round < p.quickest {
			p.quickest = round
		}
		if round > 2*p.quickest+queueTime {
			p.chunk /= 2
		} else if p.sent >= p.chunk {
			p.chunk *= 2
		}
	}
	p.chunk = max(min(p.chunk, query.HeadBytes), minChunk)
	query.HeadBytes = min(query.HeadBytes, p.chunk)
}

func (p *pace) sending(excerpt *pb.Excerpt, now time.Time) {
	p.sent, p.sentAt = 0, now
	for _, span := range excerpt.GetSpans() {
		p.sent += int64(len(span.Data))
	}
}
