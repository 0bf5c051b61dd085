package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	pb "github.com/reins/reins/proto/reins/v1"
)

const pageLines = 200

// logPage times pages from all over a large output, beside pages of a small one.
func logPage(size int64) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		text, err := writeText(r)
		if err != nil {
			return nil, err
		}
		var trials []trial
		for _, j := range []job{text.job(size), text.job(100_000)} {
			run, err := capture(ctx, r, "", j)
			if err != nil {
				return nil, err
			}
			trials = append(trials, func(int) error { return readPage(ctx, r, run.RunId, j.want) })
		}
		taken, err := interleave(ctx, r.few(20), r.few(500), trials...)
		if err != nil {
			return nil, err
		}
		return []row{{"gRPC Log", "beside a page of 100 kB, " + percentiles.measure, percentiles.figures(taken[0]), percentiles.figures(taken[1])}}, nil
	}
}

func readPage(ctx context.Context, r *rig, runID string, want content) error {
	line := rand.Int64N(want.size/lineBytes - pageLines)
	page, err := r.grpc.Process.Log(ctx, &pb.LogRequest{SessionId: runID, Offset: &line, Limit: new(int64(pageLines))})
	if err != nil {
		return err
	}
	if len(page.Output) != pageLines*lineBytes || !want.has(line*lineBytes, []byte(page.Output)) {
		return fmt.Errorf("wrong page at line %d (%d bytes): %.200q", line, len(page.Output), page.Output)
	}
	return nil
}
