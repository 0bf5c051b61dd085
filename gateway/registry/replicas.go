package registry

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

const quiescePatience = 3 * time.Second

// errLeaving looks like a broken connection, so that callers with a key try again.
var errLeaving = status.Error(codes.Unavailable, "the gateway is shutting down, and nothing was run: try again")

// Adopt implements hosts.Observer.
func (g *Registry) Adopt(host *hosts.Host) error {
	rows, err := g.table.unfinishedOn(g.ctx, host.ID.String())
	if err == nil && len(rows) > 0 {
		g.takeUp(rows)
		g.adopted.Add(int64(len(rows)))
		g.announceEvents(everyone)
	}
	return err
}

// Quiesce starts no more runs, and waits until the hosts have those that were started: the next gateway could only call them lost.
func (g *Registry) Quiesce() {
	g.quiet.Store(true)
	unsent := func(r *Run) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.state == recording || r.start != nil && r.Host.Link() != nil
	}
	for limit := time.Now().Add(quiescePatience); slices.ContainsFunc(g.Live(), unsent) && time.Now().Before(limit) && g.ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
}

// Survey counts the unfinished runs that other replicas have, and returns the ids of all hosts that have any.
func (g *Registry) Survey(ctx context.Context) ([]string, error) {
	perAgent, perHost := map[string]int{}, map[*hosts.Host]int32{}
	ids, err := g.table.db.Query(ctx, store.SQL(`SELECT host_id, agent_id, COUNT(*) FROM runs WHERE stage = 0 GROUP BY host_id, agent_id`),
		func(rows *sql.Rows) (hostID string, err error) {
			var agent string
			var count int
			if err = rows.Scan(&hostID, &agent, &count); err == nil {
				if host := g.findHost(hostID); !host.Held() {
					perAgent[agent] += count
					perHost[host] += int32(count)
				}
			}
			return hostID, err
		})
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, host := range slices.AppendSeq(g.busyElsewhere, maps.Keys(perHost)) {
		host.RunningElsewhere.Store(perHost[host])
	}
	g.perAgentElsewhere, g.busyElsewhere = perAgent, slices.Collect(maps.Keys(perHost))
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// recount keeps an agent from being refused for runs that have ended on another replica since the last survey.
func (g *Registry) recount(agentID string, limit int) {
	g.mu.Lock()
	elsewhere := g.perAgentElsewhere[agentID]
	doubtful := elsewhere > 0 && elsewhere+g.perAgent[agentID] >= limit
	g.mu.Unlock()
	if doubtful {
		// If this fails, so will the start.
		_, _ = g.Survey(g.ctx)
	}
}

// Elsewhere returns the unfinished runs of an agent that are not in this replica, as they are stored.
func (g *Registry) Elsewhere(ctx context.Context, agentID string) ([]*pb.RunRecord, error) {
	if g.replica == nil {
		return nil, nil
	}
	records, err := g.table.db.Query(ctx, store.SQL(`SELECT record FROM runs WHERE stage = 0 AND agent_id = $1`, agentID), store.Decoded[pb.RunRecord])
	return slices.DeleteFunc(records, func(record *pb.RunRecord) bool { return g.findLive(record.Id) != nil }), err
}
