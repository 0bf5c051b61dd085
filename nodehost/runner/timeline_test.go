package runner

import (
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestALongTimelineStaysBoundedAndTrue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writes, step = 10 * maxMarks, 20 * time.Millisecond
		line := newTimeline(&pb.TerminalSize{Cols: 80, Rows: 24})
		for i := range writes {
			if line.wrote(1); i == writes/2 {
				line.resized(100, 40)
			}
			time.Sleep(step)
		}
		message, sizes := line.message(), 0
		for _, mark := range message.Marks {
			if off := mark.Millis - mark.Offset*step.Milliseconds(); off > 0 || off < -step.Milliseconds() {
				t.Fatalf("%v is off by %d ms", mark, off)
			} else if mark.Size != nil {
				sizes++
			}
		}
		if marks := len(message.Marks); marks >= maxMarks || marks < maxMarks/4 || sizes != 2 || message.Total != writes {
			t.Errorf("%d marks, %d sizes, %d bytes", marks, sizes, message.Total)
		}
	})
}
