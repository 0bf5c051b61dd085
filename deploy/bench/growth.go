package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

// A probe fills a stack with a number of things. Its figures are of one call, or for each thing, so none should grow with that number.
type probe func(ctx context.Context, r *rig, size int) ([]row, error)

// growth probes a large size, with a small one on a stack of its own as the baseline.
func growth(small, large int, p probe) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		var baseline []row
		err := withRig(r.options, func(other *rig) (err error) {
			if err = other.start(ctx); err == nil {
				baseline, err = p(ctx, other, r.few(small))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		rows, err := p(ctx, r, r.few(large))
		for i := range rows {
			rows[i].baseline = baseline[i].figures
		}
		return rows, err
	}
}

// timed is something to time in a probe. Its p50 is divided by each.
type timed struct {
	through, measure string
	rounds           int
	each             float64
	trial            trial
}

// medians times one thing after another.
func medians(ctx context.Context, r *rig, all ...timed) (rows []row, err error) {
	for _, t := range all {
		taken, err := interleave(ctx, 1, r.few(t.rounds), t.trial)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.measure, err)
		}
		rows = append(rows, row{through: t.through, measure: t.measure, figures: []float64{milliseconds(taken[0].percentile(50)) / t.each}})
	}
	return rows, nil
}

func timedCommand(ctx context.Context, r *rig) timed {
	return timed{"gRPC Run", "a command, p50, ms", 200, 1, func(int) error { return viaRun(ctx, r, "", job{command: "sleep 0"}) }}
}

func listSessions(ctx context.Context, r *rig, want int) trial {
	return func(int) error {
		listed, err := r.grpc.Process.List(ctx, &pb.ListRequest{})
		if err == nil && len(listed.Sessions) != want {
			err = fmt.Errorf("%d sessions are listed, not %d", len(listed.Sessions), want)
		}
		return err
	}
}

func amongSessions(ctx context.Context, r *rig, size int) ([]row, error) {
	if err := r.Configure(fmt.Sprintf("{limits: {runningPerAgent: %d, runningPerHost: %[1]d}}", size+1)); err != nil {
		return nil, err
	}
	memory, err := idleSessions(size)(ctx, r)
	if err != nil {
		return nil, err
	}
	rows, err := medians(ctx, r, timedCommand(ctx, r), timed{"gRPC List", "ms for 1,000 sessions", 10, float64(size) / 1000, listSessions(ctx, r, size)})
	return append(rows, memory...), err
}

func afterPastRuns(ctx context.Context, r *rig, size int) ([]row, error) {
	const sessions, batch = 10, 10_000
	err := withArchive(ctx, r, func(a archive) (err error) {
		began := time.Now().Add(-time.Duration(size) * time.Second)
		for from := 0; from < size && err == nil; from += batch {
			var writes []store.Statement
			for i := from; i < min(from+batch, size); i++ {
				writes = append(writes, a.add(began.Add(time.Duration(i)*time.Second), "main", "uname")[0])
			}
			_, err = a.db.Write(writes...)
			err = errors.Join(err, ctx.Err())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var starts timings
	for range r.few(7) {
		_, downErr := r.Reins("down")
		began := time.Now()
		_, err := r.Reins("exec", "--", "uname")
		if starts = append(starts, time.Since(began)); err != nil || downErr != nil {
			return nil, errors.Join(downErr, err)
		}
	}
	_ = r.grpc.Close()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	for range sessions {
		if _, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: "uname", Background: true}); err != nil {
			return nil, err
		}
	}
	rows, err := medians(ctx, r, timedCommand(ctx, r), timed{"gRPC List", "10 sessions, p50, ms", 500, 1, listSessions(ctx, r, sessions)})
	return append(rows, row{through: "CLI", measure: "start to the first result, p50, ms", figures: []float64{milliseconds(starts.percentile(50))}}), err
}

func ofMegabytes(ctx context.Context, r *rig, size int) ([]row, error) {
	text, err := writeText(r)
	if err != nil {
		return nil, err
	}
	j := text.job(int64(size) * megabyte)
	return medians(ctx, r, timed{"gRPC Run", "ms for 100 MB", 3, float64(size) / 100, func(int) error { return viaRun(ctx, r, "", j) }})
}

func amongNodes(ctx context.Context, r *rig, size int) ([]row, error) {
	ctx, stop := context.WithCancel(ctx)
	var linked sync.WaitGroup
	defer linked.Wait()
	defer stop()
	began := time.Now()
	if err := joinMany(ctx, r, size, &linked); err != nil {
		return nil, err
	}
	joining := milliseconds(time.Since(began)) / float64(size)
	if err := awaitConnected(ctx, r, size); err != nil {
		return nil, err
	}
	rows, err := medians(ctx, r, timedCommand(ctx, r),
		timed{"gRPC ListNodes", "ms for 1,000 nodes", 20, float64(size) / 1000, func(int) error { return awaitConnected(ctx, r, size) }})
	return append(rows, row{through: "gRPC Join", measure: "ms a node", figures: []float64{joining}}), err
}

// amongEventWatchers gives each watcher a conversation of its own, as MCP does.
func amongEventWatchers(ctx context.Context, r *rig, size int) ([]row, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watchers := make([]pb.ProcessService_WatchEventsClient, size)
	for i := range watchers {
		var err error
		if watchers[i], err = r.grpc.Process.WatchEvents(ctx, &pb.WatchEventsRequest{SessionKey: fmt.Sprint("key-", i)}); err != nil {
			return nil, err
		} else if _, err := watchers[i].Recv(); err != nil {
			return nil, err
		}
	}
	return medians(ctx, r, timed{"gRPC WatchEvents", "a session's start to its exit's event, p50, ms", 100, 1, func(round int) error {
		i := round % size
		run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: "uname", Background: true, Envelope: &pb.Envelope{SessionKey: fmt.Sprint("key-", i)}})
		if err != nil {
			return err
		}
		event, err := watchers[i].Recv()
		if err == nil && event.GetExited().GetRunId() != run.RunId {
			err = fmt.Errorf("wrong event: %v", event)
		}
		return err
	}})
}

// amongOutputWatchers times a line from its writing until all watchers of the run have it.
func amongOutputWatchers(ctx context.Context, r *rig, size int) ([]row, error) {
	const line = "a line of output\n"
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: "cat", Background: true})
	if err != nil {
		return nil, err
	}
	watchers := make([]pb.HistoryService_WatchOutputClient, size)
	for i := range watchers {
		if watchers[i], err = r.grpc.History.WatchOutput(ctx, &pb.WatchOutputRequest{RunId: run.RunId}); err != nil {
			return nil, err
		}
	}
	return medians(ctx, r, timed{"gRPC WatchOutput", "a line, ms for 100 watchers", 30, float64(size) / 100, func(int) error {
		if err := r.grpc.Write(ctx, &pb.WriteRequest{SessionId: run.RunId, Data: []byte(line)}); err != nil {
			return err
		}
		for _, watcher := range watchers {
			if seen, err := watcher.Recv(); err != nil || seen.Text != line {
				return errors.Join(fmt.Errorf("a watcher saw %q", seen.GetText()), err)
			}
		}
		return nil
	}})
}
