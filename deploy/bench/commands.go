package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// latency times commands one at a time, taking them in turn.
func latency(samples int, commands ...string) measure {
	return func(ctx context.Context, r *rig) (_ []row, err error) {
		jobs := make([]job, len(commands))
		for i, command := range commands {
			if jobs[i], err = newJob(r, command, content{}); err != nil {
				return nil, err
			}
		}
		return comparison{
			delivery: anyDelivery, warmUp: max(r.few(20), len(jobs)), rounds: max(r.few(samples), 3*len(jobs)), summary: percentiles,
			work: func(d door, round int) error {
				// These take longest, so they run the commands in every third pass.
				if d.process && round/len(jobs)%3 != 0 {
					return errSitsOut
				}
				return d.do(ctx, r, jobs[round%len(jobs)])
			},
		}.rows(ctx, r)
	}
}

// atOnce times bursts in which several callers each repeat a command.
func atOnce(callers int, command string) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		repeats := max(3, r.few(8))
		j, err := newJob(r, command, content{})
		if err != nil {
			return nil, err
		}
		burst := func(d door, _ int) error {
			var group errgroup.Group
			group.SetLimit(callers)
			for range callers * repeats {
				group.Go(func() error { return d.do(ctx, r, j) })
			}
			return group.Wait()
		}
		return comparison{
			delivery: anyDelivery, warmUp: 1, rounds: r.few(3), work: burst,
			summary: rate("commands/s", float64(callers*repeats)),
		}.rows(ctx, r)
	}
}

// firstStart times the CLI in a home that has no state yet, so that it starts the services.
func firstStart(ctx context.Context, r *rig) ([]row, error) {
	j, err := newJob(r, "uname", content{})
	if err != nil {
		return nil, err
	}
	var taken timings
	for range r.few(5) {
		err := withRig(r.options, func(fresh *rig) error {
			began := time.Now()
			err := viaCLI(ctx, fresh, "", j)
			taken = append(taken, time.Since(began))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return []row{{through: "CLI", measure: "to the first result, p50, ms", figures: []float64{milliseconds(taken.percentile(50))}}}, nil
}
