package main

import (
	"cmp"
	"context"
	"fmt"
)

// flood times 1 GB of output. A pass with 100 MB is the warm-up, and the
// services' peak memory then is the baseline for their peak at the end.
func flood(through delivery, rounds int) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		small, large := int64(r.few(100))*megabyte, int64(r.few(1000))*megabyte
		text, err := writeText(r)
		if err != nil {
			return nil, err
		}
		if _, err := transfer(ctx, r, through, text.job(small), 0, 1); err != nil {
			return nil, err
		}
		before, errBefore := r.processes()
		rows, err := transfer(ctx, r, through, text.job(large), 0, rounds)
		if err != nil {
			return nil, err
		}
		if r.host != "" {
			// The host is not among the stack's own processes.
			return rows, nil
		}
		after, err := r.processes()
		if err := cmp.Or(errBefore, err); err != nil {
			return rows, err
		}
		return append(rows, row{
			"services", "peak RSS at 1 GB beside 100 MB, MiB",
			[]float64{total(after).peak / mebibyte}, []float64{total(before).peak / mebibyte},
		}), nil
	}
}

// feed times stdin.
func feed(size int64) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		j, err := newJob(r, "wc -c", content{newText(), size})
		if err != nil {
			return nil, err
		}
		return transfer(ctx, r, streamed, j, 1, 3)
	}
}

func transfer(ctx context.Context, r *rig, through delivery, j job, warmUp, rounds int) ([]row, error) {
	megabytes := max(j.stdin.size, j.want.size) / megabyte
	return comparison{
		delivery: through, warmUp: warmUp, rounds: r.few(rounds),
		work:    func(d door, _ int) error { return d.do(ctx, r, j) },
		summary: rate(fmt.Sprintf("%d MB, MB/s", megabytes), float64(megabytes)),
	}.rows(ctx, r)
}
