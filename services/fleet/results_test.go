package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestCaptureKeepsBothEnds(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 5*keptEnd; i++ {
		fmt.Fprintln(&text, i)
	}
	for _, size := range []int{0, keptEnd, 2 * keptEnd, 2*keptEnd + 1, 5 * keptEnd} {
		for _, step := range []int{1000, 3 * keptEnd} {
			all, capture := text.String()[:size], NewCapture()
			for at := 0; at < size; at += step {
				_, _ = capture.Write([]byte(all[at:min(at+step, size)]))
			}
			got := capture.Output()
			if !strings.HasPrefix(all, got.Text) || !strings.HasSuffix(all, got.Tail) || got.kept() != min(size, 2*keptEnd) || got.CutBytes != int64(size-got.kept()) {
				t.Errorf("%d bytes in steps of %d: kept %d and %d, cut %d", size, step, len(got.Text), len(got.Tail), got.CutBytes)
			}
		}
	}
}

func TestResultsBoundTheTextOfAllGroups(t *testing.T) {
	var results Results
	text := strings.Repeat("x", 2*keptEnd)
	for i := range 300 {
		results.Add(Result{Node: Node{Name: fmt.Sprint(i)}, Stdout: Output{Text: text, Bytes: int64(len(text)), SHA256: fmt.Sprint(i)}})
	}
	report, kept, cut := results.Report(), 0, int64(0)
	for _, group := range report.Groups {
		kept, cut = kept+group.Stdout.kept(), cut+group.Stdout.CutBytes
	}
	if len(report.Groups) != 300 || kept != keptInAll || cut != int64(300*len(text)-kept) {
		t.Errorf("%d groups keep %d bytes and say that %d were cut", len(report.Groups), kept, cut)
	}
}
