package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/schema"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/store"
)

// archive is a stopped gateway's database, with a real command's run and entry to make more of.
type archive struct {
	db    *store.DB
	log   *audit.Log
	run   *pb.RunRecord
	entry *pb.AuditEntry
}

// withArchive stops the stack while it lends its database. No door adds a million runs in good time, or runs a command unaudited.
func withArchive(ctx context.Context, r *rig, use func(archive) error) error {
	if _, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: "uname"}); err != nil {
		return err
	}
	page, err := r.grpc.Audit.ListEntries(ctx, &pb.ListEntriesRequest{Limit: 1})
	if err != nil {
		return err
	}
	_, downErr := r.Reins("down")
	key, keyErr := os.ReadFile(filepath.Join(home.Dir(r.Home).Identity(), "request-hash.key"))
	if err := errors.Join(downErr, keyErr); err != nil {
		return err
	}
	db, err := store.Open(ctx, filepath.Join(home.Dir(r.Home).Data(), "gateway.db"), schema.Migrations)
	if err != nil {
		return err
	}
	runs, err := db.Query(ctx, store.SQL(`SELECT record FROM runs`), store.Decoded[pb.RunRecord])
	if err == nil {
		err = use(archive{db, audit.New(db, key, hclog.NewNullLogger()), runs[0], page.Entries[0]})
	}
	return errors.Join(err, db.Close())
}

// add returns the writes for a finished run that has lost its output, as all but the last day's have.
func (a archive) add(at time.Time, agent, command string) []store.Statement {
	run, entry, now := proto.CloneOf(a.run), proto.CloneOf(a.entry), timestamppb.New(at)
	run.Id, run.AgentId, run.Command, run.CreatedAt, run.StartedAt, run.EndedAt = registry.NewID(at), agent, command, now, now, now
	entry.RunId, entry.AgentId, entry.Command, entry.Time = run.Id, agent, command, now
	return []store.Statement{
		store.SQL(`INSERT INTO runs (id, agent_id, stage, ended_at, record) VALUES ($1, $2, 3, $3, $4)`, run.Id, agent, at.UnixMilli(), store.Message(run)),
		a.log.Entry(entry),
	}
}

// longHistory times pages of the history and of the audit log, each of which has this many runs of ten agents.
func longHistory(count int) measure {
	return func(ctx context.Context, r *rig) (rows []row, err error) {
		const span = 20 * 24 * time.Hour
		count, began := r.few(count), time.Now().Add(-span)
		err = withArchive(ctx, r, func(a archive) error {
			// The entries that are there already are newer than these, which would all count as late.
			if _, err := a.db.Write(store.SQL(`DELETE FROM audit`), store.SQL(`DELETE FROM audit_ends`)); err != nil {
				return err
			}
			var writes []store.Statement
			for i := range count {
				at := began.Add(span / time.Duration(count) * time.Duration(i))
				writes = append(writes, a.add(at, fmt.Sprint("agent", i%10), fmt.Sprintf("go test ./pkg%d/... -run TestCase%d", i%100, i))...)
				if len(writes) < 10_000 && i < count-1 {
					continue
				} else if _, err := a.db.Write(writes...); err != nil || ctx.Err() != nil {
					return errors.Join(err, ctx.Err())
				}
				a.log.Seal()
				writes = nil
			}
			return nil
		})
		if err != nil {
			return nil, err
		} else if _, err = r.Reins("up"); err != nil {
			return nil, err
		}
		gateway, err := r.Client(ctx, "")
		if err != nil {
			return nil, err
		}
		defer gateway.Close()
		var oldRun string
		runs := func(request *pb.SearchRunsRequest) func() (int, error) {
			return func() (int, error) {
				page, err := gateway.History.SearchRuns(ctx, request)
				if request.Until != nil && len(page.GetRuns()) > 0 {
					oldRun = page.Runs[0].Run.RunId
				}
				return len(page.GetRuns()), err
			}
		}
		entries := func(filter *pb.AuditFilter) (int, error) {
			page, err := gateway.Audit.ListEntries(ctx, &pb.ListEntriesRequest{Filter: filter, Limit: 50})
			return len(page.GetEntries()), err
		}
		early := timestamppb.New(began.Add(span / 10))
		for _, p := range []struct {
			through, what string
			want          int
			page          func() (int, error)
		}{
			{"gRPC SearchRuns", "the newest", 50, runs(&pb.SearchRunsRequest{})},
			{"gRPC SearchRuns", "an old page of one agent", 50, runs(&pb.SearchRunsRequest{AgentId: "agent3", Until: early})},
			{"gRPC SearchRuns", "a word in 1 of 10", 50, runs(&pb.SearchRunsRequest{Text: "7/..."})},
			{"gRPC SearchRuns", "a word in none, to the cursor", 0, runs(&pb.SearchRunsRequest{Text: "nowhere"})},
			{"gRPC SearchRuns", "running ones", 0, runs(&pb.SearchRunsRequest{Status: pb.RunStatus_RUN_STATUS_RUNNING})},
			{"gRPC ListEntries", "the newest", 50, func() (int, error) { return entries(nil) }},
			{"gRPC ListEntries", "an old page of one agent", 50, func() (int, error) { return entries(&pb.AuditFilter{AgentId: "agent3", Until: early}) }},
			{"gRPC ListEntries", "an old run", 1, func() (int, error) { return entries(&pb.AuditFilter{RunId: oldRun}) }},
			{"gRPC ListEntries", "a kind that none has", 0, func() (int, error) {
				return entries(&pb.AuditFilter{Kinds: []pb.AuditKind{pb.AuditKind_AUDIT_KIND_TOKEN_REVOKED}})
			}},
		} {
			taken, err := interleave(ctx, 1, r.few(100), func(int) error {
				found, err := p.page()
				if err == nil && found != p.want {
					err = fmt.Errorf("%s, %s: found %d, not %d", p.through, p.what, found, p.want)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			rows = append(rows, row{through: p.through, measure: p.what + ", " + percentiles.measure, figures: percentiles.figures(taken[0])})
		}
		checking := time.Now()
		_, err = r.Reins("audit", "verify")
		return append(rows, row{through: "CLI", measure: "audit verify, s", figures: []float64{time.Since(checking).Seconds()}}), err
	}
}

// auditCost times the write that ends a run with and without its masking and its entry, and then the chaining of those entries.
func auditCost(ctx context.Context, r *rig) (rows []row, err error) {
	j, err := newJob(r, "uname", content{})
	if err != nil {
		return nil, err
	}
	err = withArchive(ctx, r, func(a archive) error {
		const batch = 100
		finish := func(round int, with ...store.Statement) error {
			_, err := a.db.Write(append(with, store.SQL(`UPDATE runs SET ended_at = $2, record = $3 WHERE id = $1`, a.run.Id, round, store.Message(a.run)))...)
			return err
		}
		var plain, audited, floor, chaining timings
		for range r.few(30) {
			taken, err := interleave(ctx, 0, batch, func(round int) error { return finish(round) }, func(round int) error {
				entry := proto.CloneOf(a.entry)
				entry.Time, entry.RunId, entry.Command = nil, registry.NewID(time.Now()), redact.Text(entry.Command)
				return finish(round, a.log.Entry(entry))
			}, func(int) error { return viaBash(ctx, r, "", j) })
			if err != nil {
				return err
			}
			began := time.Now()
			a.log.Seal()
			chaining = append(chaining, time.Since(began)/batch)
			plain, audited, floor = append(plain, taken[0]...), append(audited, taken[1]...), append(floor, taken[2]...)
		}
		baseline := []float64{milliseconds(floor.percentile(50))}
		rows = []row{
			{"the gateway's writes", "added to a command's p50, ms", []float64{milliseconds(audited.percentile(50) - plain.percentile(50))}, baseline},
			{"the gateway's writes", "chaining afterwards, ms a command", []float64{milliseconds(chaining.percentile(50))}, baseline},
		}
		return nil
	})
	return rows, err
}
