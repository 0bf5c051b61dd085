package registry

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
)

// keyLifetime is how long a key returns its first run.
const keyLifetime = 24 * time.Hour

func (g *Registry) findLive(id string) *Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.live[id]
}

// Find returns a run, or nil. It fails with hosts.Elsewhere for one that another replica must answer for.
func (g *Registry) Find(ctx context.Context, id string) (*Run, error) {
	run, err := g.look(ctx, id)
	if run == nil {
		return nil, err
	} else if err := run.Host.Here(); err != nil {
		return nil, err
	}
	switch {
	case !run.stored || run.record.Outcome != nil:
		return run, nil
	case !run.Host.Held():
		return nil, hosts.Elsewhere{Host: run.Host}
	}
	// It has been taken up or has ended meanwhile, or its start has failed.
	if run, err = g.look(ctx, id); run == nil || run.stored && run.record.Outcome == nil {
		return nil, err
	}
	return run, nil
}

// look returns a run of any replica, or nil. Of another's unfinished run, only the record may be used.
func (g *Registry) look(ctx context.Context, id string) (*Run, error) {
	if run := g.findLive(id); run != nil {
		return run, nil
	}
	// A run leaves memory only after its end is stored.
	rows, err := g.table.byID(ctx, id)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	run := g.restore(rows[0])
	run.stored = true
	return run, nil
}

// FindByKey returns the run that an agent's key belongs to, or nil if the key is free.
func (g *Registry) FindByKey(ctx context.Context, agentID, key string) (*Run, error) {
	if key == "" {
		return nil, nil
	}
	ids, err := g.table.idByKey(ctx, agentID, key)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	run, err := g.Find(ctx, ids[0])
	if run == nil {
		return nil, err
	}
	if record := run.Record(); record.Outcome != nil && time.Since(record.EndedAt.AsTime()) > keyLifetime {
		return nil, g.table.freeKey(run.ID)
	}
	return run, nil
}

// Live returns the runs that are unfinished or have only just finished.
func (g *Registry) Live() []*Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.live))
}

// Running counts the unfinished runs.
func (g *Registry) Running() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	var running int
	for _, counts := range []map[string]int{g.perAgent, g.perAgentElsewhere} {
		for _, count := range counts {
			running += count
		}
	}
	return running
}

// Sessions returns an agent's sessions that run or have finished lately, oldest first.
func (g *Registry) Sessions(ctx context.Context, agentID string) ([]*pb.RunRecord, error) {
	records, err := g.table.listed(ctx, agentID, time.Now())
	for i, record := range records {
		if run := g.findLive(record.Id); run != nil {
			records[i] = run.Record()
		}
	}
	return records, err
}

// HostLabel is how a person knows a run's host.
func HostLabel(record *pb.RunRecord) string {
	if record.Elevation != nil {
		return record.Host + " (elevated)"
	}
	return strings.TrimSpace(record.Host + " " + record.NodeName)
}
