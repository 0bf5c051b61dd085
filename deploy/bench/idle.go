package main

import (
	"context"
	"fmt"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// idleStack reports what a stack that has run a command holds and burns while nothing happens.
func idleStack(ctx context.Context, r *rig) ([]row, error) {
	before, err := settle(ctx, r, 0)
	if err != nil {
		return nil, err
	}
	// CPU time comes in steps of 10 ms, so a shorter window would say little.
	window := time.Duration(r.few(3)) * time.Second
	after, err := processesAfter(ctx, r, window)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, p := range append(after, total(after)) {
		rows = append(rows, row{through: p.name, measure: "RSS / anonymous memory, MiB", figures: []float64{p.rss / mebibyte, p.anonymous / mebibyte}})
	}
	busy := (total(after).cpu - total(before).cpu).Seconds() / window.Seconds()
	return append(rows, row{through: "total", measure: "CPU, % of a core", figures: []float64{100 * busy}}), nil
}

// idleSessions reports what a session adds to our processes. RSS counts a
// program's text again for each helper that shares it; anonymous memory doesn't.
func idleSessions(count int) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		before, err := settle(ctx, r, 0)
		if err != nil {
			return nil, err
		}
		request := &pb.ExecRequest{Command: fmt.Sprint("sleep ", patience.Seconds()), Background: true}
		for range count {
			if _, err := r.grpc.Run(ctx, request); err != nil {
				return nil, err
			}
		}
		after, err := settle(ctx, r, count)
		if err != nil {
			return nil, err
		}
		from, to, each := total(before), total(after), float64(count*kibibyte)
		return []row{{
			through: "services", measure: "RSS / anonymous memory a session, KiB",
			figures: []float64{(to.rss - from.rss) / each, (to.anonymous - from.anonymous) / each},
		}}, nil
	}
}

// settle runs a command, so that nothing is left to be set up on first use, and
// returns the processes a moment later. That many sessions must still be running.
func settle(ctx context.Context, r *rig, sessions int) ([]process, error) {
	if err := viaRun(ctx, r, "", job{command: "sleep 0"}); err != nil {
		return nil, err
	}
	if status, err := r.Status(); err != nil {
		return nil, err
	} else if status.Running != sessions {
		return nil, fmt.Errorf("%d commands are running, want %d", status.Running, sessions)
	}
	return processesAfter(ctx, r, 500*time.Millisecond)
}

func processesAfter(ctx context.Context, r *rig, wait time.Duration) ([]process, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(wait):
		return r.processes()
	}
}
