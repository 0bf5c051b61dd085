package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/deploy/stack"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/store/testdb"
)

// replicated measures two replicas on a PostgreSQL that syncs each commit, with a node that links to the first.
func replicated(ctx context.Context, r *rig) (rows []row, err error) {
	server, err := testdb.NewServer()
	if errors.Is(err, testdb.ErrMissing) {
		return []row{{measure: "needs PostgreSQL"}}, nil
	} else if err != nil {
		return nil, err
	}
	defer server.Close()
	url, err := server.NewDatabase()
	if err != nil {
		return nil, err
	}
	stacks := make([]*stack.Stack, 2)
	for i := range stacks {
		if stacks[i], err = stack.New(r.Bin); err != nil {
			return nil, err
		}
		defer stacks[i].Close()
	}
	balancer, err := stack.Replicate(stacks, url, "", `tools: {exec: {host: "node"}}`)
	if err != nil {
		return nil, err
	}
	defer balancer.Close()
	return withNodes(1, func(ctx context.Context, _ *rig, _ []*stack.Node) ([]row, error) {
		return forwardAndTakeOver(ctx, r, stacks, url)
	})(ctx, &rig{Stack: stacks[0]})
}

func forwardAndTakeOver(ctx context.Context, r *rig, stacks []*stack.Stack, url string) ([]row, error) {
	j, err := newJob(r, "uname", content{})
	if err != nil {
		return nil, err
	}
	trials := []trial{func(int) error { _, err := r.shell(j.command).Output(); return err }}
	for _, s := range stacks {
		gateway, err := s.Client(ctx, "")
		if err != nil {
			return nil, err
		}
		defer gateway.Close()
		trials = append(trials, func(int) error {
			run, err := gateway.Run(ctx, &pb.ExecRequest{Command: j.command})
			if err != nil {
				return err
			}
			return j.checkCaptured(runview.ResultOf(run))
		})
	}
	taken, err := interleave(ctx, r.few(20), r.few(300), trials...)
	if err != nil {
		return nil, err
	}
	costs, err := commandCosts(ctx, stacks, url, r.few(2000), trials[2])
	if err != nil {
		return nil, err
	}
	var takeovers timings
	for round := range max(2, r.few(6)) {
		owner, survivor := stacks[round%2], trials[2-round%2]
		status, err := owner.Status()
		if err != nil {
			return nil, err
		}
		process, err := os.FindProcess(status.Gateway.Pid)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		if err := errors.Join(process.Kill(), survivor(round)); err != nil {
			return nil, err
		}
		takeovers = append(takeovers, time.Since(began))
		if _, err := owner.Reins("up"); err != nil {
			return nil, err
		}
	}
	floor := percentiles.figures(taken[0])
	return append([]row{
		{"gRPC Run", "uname at the node's replica, " + percentiles.measure, percentiles.figures(taken[1]), floor},
		{"gRPC Run", "uname forwarded, " + percentiles.measure, percentiles.figures(taken[2]), floor},
		{through: "gRPC Run", measure: "from kill -9 of the node's replica to the next result, " + percentiles.measure, figures: percentiles.figures(takeovers)},
	}, costs...), nil
}

// commandCosts reports what a forwarded command takes of each gateway and of the database, for sizing.
func commandCosts(ctx context.Context, stacks []*stack.Stack, url string, count int, command trial) ([]row, error) {
	database, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer database.Close(ctx)
	// These are the milliseconds of CPU of the two gateways, and the KiB of tables and of log.
	used := func() (amounts [4]float64, err error) {
		for i, s := range stacks {
			status, err := s.Status()
			if err != nil {
				return amounts, err
			}
			gateway, _, _ := readProcess(fmt.Sprint("/proc/", status.Gateway.Pid))
			amounts[i] = milliseconds(gateway.cpu)
		}
		err = database.QueryRow(ctx, `SELECT pg_database_size(current_database()) / 1024.0, (pg_current_wal_lsn() - '0/0') / 1024`).Scan(&amounts[2], &amounts[3])
		return amounts, err
	}
	before, err := used()
	if err != nil {
		return nil, err
	} else if _, err := interleave(ctx, 0, count, command); err != nil {
		return nil, err
	}
	after, err := used()
	each := func(i int) float64 { return (after[i] - before[i]) / float64(count) }
	return []row{
		{through: "reins-gateway", measure: "CPU a command at the node's replica / at the forwarding one, ms", figures: []float64{each(0), each(1)}},
		{through: "PostgreSQL", measure: "tables before vacuuming / log a command, KiB", figures: []float64{each(2), each(3)}},
	}, err
}
