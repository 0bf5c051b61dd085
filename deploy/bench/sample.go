package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// trial is one sample's work. Rounds count from 0, warm-up included.
type trial func(round int) error

// errSitsOut is a trial's way to take no sample in a round.
var errSitsOut = errors.New("no sample")

type timings []time.Duration

// interleave times each trial once a round, so that a noisy moment hits all
// alike. The order is shuffled, since a trial pays for the clean-up that the one
// before it left running.
func interleave(ctx context.Context, warmUp, rounds int, trials ...trial) ([]timings, error) {
	taken := make([]timings, len(trials))
	for round := range warmUp + rounds {
		for _, i := range rand.Perm(len(trials)) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			began := time.Now()
			switch err := trials[i](round); {
			case errors.Is(err, errSitsOut):
			case err != nil:
				return nil, err
			case round >= warmUp:
				taken[i] = append(taken[i], time.Since(began))
			}
		}
	}
	return taken, nil
}

// percentile is by nearest rank.
func (t timings) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(t))[int(math.Ceil(p*float64(len(t))/100))-1]
}

// summary turns timings into the figures of a row.
type summary struct {
	measure string
	figures func(timings) []float64
}

var percentiles = summary{"p50 / p99, ms", func(t timings) []float64 {
	return []float64{milliseconds(t.percentile(50)), milliseconds(t.percentile(99))}
}}

// rate is the median speed of trials that each do an amount of work.
func rate(measure string, amount float64) summary {
	return summary{measure, func(t timings) []float64 { return []float64{amount / t.percentile(50).Seconds()} }}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// comparison is the same work done through several doors and on the floor.
type comparison struct {
	delivery       delivery
	warmUp, rounds int
	work           func(d door, round int) error
	summary        summary
}

// rows starts with the floor's.
func (c comparison) rows(ctx context.Context, r *rig) ([]row, error) {
	var names []string
	var trials []trial
	for _, d := range doors {
		if d.delivery&c.delivery == 0 || d.name != floorDoor && r.options.doors != "" && !slices.Contains(strings.Split(r.options.doors, ","), d.name) {
			continue
		}
		if d.peer {
			if err := r.startOpenSSH(ctx); err != nil {
				return nil, err
			} else if r.ssh == nil {
				continue
			}
		}
		names, trials = append(names, d.name), append(trials, func(round int) error { return c.work(d, round) })
	}
	taken, err := interleave(ctx, c.warmUp, c.rounds, trials...)
	if err != nil {
		return nil, err
	}
	var rows []row
	for i := range taken {
		rows = append(rows, row{names[i], c.summary.measure, c.summary.figures(taken[i]), c.summary.figures(taken[0])})
	}
	return rows, nil
}
