// Package registry is the record of runs. A run is stored before it starts, and
// gets exactly one result, whatever happens to links, hosts or the gateway. The
// package knows nothing about tools, routing or text.
package registry

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/traceparent"
)

const retryStore = 500 * time.Millisecond

// ErrKeyTaken says that Start met an earlier run with the same key. See FindByKey.
var ErrKeyTaken = errors.New("the key belongs to an earlier run")

// Registry holds the unfinished runs in memory, and all in the database.
type Registry struct {
	ctx   context.Context
	table table
	// replica is nil unless there may be others.
	replica  *store.Replica
	findHost func(id string) *hosts.Host
	broker   Broker
	audit    *audit.Log
	log      hclog.Logger
	monitor  Monitor
	adopted  atomic.Int64
	workers  sync.WaitGroup
	// captured is at least the size of the stored captures, once Expire has counted them.
	captured atomic.Int64
	// quiet says that no more runs start.
	quiet    atomic.Bool
	watchers watchers

	mu sync.Mutex
	// live has the unfinished runs, and finished ones while a call is attached.
	live     map[string]*Run
	perAgent map[string]int
	// allowances are those of the agents that have a rate limit.
	allowances map[string]*rate.Limiter
	// These are as of the last Survey.
	perAgentElsewhere map[string]int
	busyElsewhere     []*hosts.Host
	noMoreWork        bool
}

// Open takes up the runs that were unfinished when the last gateway stopped, unless it is one of several replicas.
// The end of ctx is this gateway's shutdown, which ends no command.
func Open(ctx context.Context, db *store.DB, replica *store.Replica, findHost func(id string) *hosts.Host, broker Broker, audit *audit.Log, monitor Monitor, log hclog.Logger) (*Registry, error) {
	g := &Registry{
		ctx: ctx, table: table{db}, replica: replica, findHost: findHost, broker: broker, audit: audit, monitor: monitor, log: log, live: map[string]*Run{},
		perAgent: map[string]int{}, allowances: map[string]*rate.Limiter{}, watchers: watchers{wakes: map[audience]map[chan struct{}]bool{}},
	}
	g.captured.Store(math.MaxInt64 / 2)
	if replica != nil {
		return g, db.Follow(ctx, eventsTopic, func(_ context.Context, key string) error {
			g.watchers.wake(key)
			return nil
		})
	}
	rows, err := g.table.unfinished(ctx)
	g.takeUp(rows)
	return g, err
}

// takeUp makes another gateway's unfinished runs this one's.
func (g *Registry) takeUp(rows []row) {
	for _, row := range rows {
		run := g.restore(row)
		g.mu.Lock()
		g.add(run)
		g.mu.Unlock()
		if run.state == running && !row.record.StartAudited {
			run.mu.Lock()
			run.auditStartSoon()
			run.mu.Unlock()
		}
		if row.record.Resumable || row.record.Idempotent {
			run.awaitRejoin(rejoinAfterRestart)
		} else {
			run.abandon()
		}
	}
}

// Close waits for results that are being stored. The context given to Open must have ended.
func (g *Registry) Close() {
	g.mu.Lock()
	g.noMoreWork = true
	g.mu.Unlock()
	g.workers.Wait()
}

func (g *Registry) spawn(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.noMoreWork {
		g.workers.Go(work)
	}
}

// persist repeats a write until it works. At shutdown it gives up: the host
// still has the result for the next gateway.
func (g *Registry) persist(write func() error, then func()) {
	g.spawn(func() {
		for err, logged := write(), false; err != nil; err, logged = write(), true {
			if !logged {
				g.log.Error("could not store a result, retrying", "error", err)
			}
			if !pause.For(g.ctx, retryStore) {
				return
			}
		}
		then()
	})
}

func (g *Registry) newRun(record *pb.RunRecord, host *hosts.Host) *Run {
	return &Run{
		ID: record.Id, Host: host, registry: g, record: record, held: record.Lossless && record.Outcome == nil,
		settled: make(chan struct{}), started: make(chan struct{}), done: make(chan struct{}),
	}
}

func (g *Registry) restore(row row) *Run {
	run := g.newRun(row.record, g.findHost(row.record.HostId))
	run.RequestHash, run.capture = row.requestHash, row.capture
	run.delivered, run.forgotten, run.announced = row.delivered, row.forgotten, row.record.Session
	switch {
	case row.record.Outcome != nil:
		run.state = ended
		reach(run.settled, run.started, run.done)
	case row.record.StartedAt != nil:
		run.state = running
		reach(run.settled, run.started)
	case row.record.Approval != nil:
		run.state = starting
		reach(run.settled)
	default:
		run.state = starting
	}
	return run
}

// Draft is a run to start.
type Draft struct {
	Record *pb.RunRecord
	Start  *pb.Start
	Link   *hosts.Link
	// Key, when set, is unique among the agent's runs. With Synced it survives a loss of power.
	Key         string
	RequestHash []byte
	Synced      bool
	Limits      config.Limits
	AgentLimits config.AgentLimits
	// Arrived is when the gateway began to route it.
	Arrived time.Time
	// Secrets are kept out of what is stored about the run.
	Secrets redact.Secrets
}

// Start stores a run and then tells its host. The caller is attached to it.
func (g *Registry) Start(draft Draft) (*Run, error) {
	record, now := draft.Record, time.Now()
	record.Id, record.CreatedAt = NewID(now), timestamppb.New(now)
	record.HostId, record.Incarnation = draft.Link.Host.ID.String(), draft.Link.Incarnation
	draft.Start.RunId, draft.Start.Traceparent = record.Id, string(spanOf(record, traceparent.Execute))
	run := g.newRun(record, draft.Link.Host)
	run.RequestHash, run.attached, run.secrets, run.arrived = draft.RequestHash, 1, draft.Secrets, draft.Arrived
	g.recount(record.AgentId, draft.AgentLimits.Running)
	refund, err := g.admit(run, draft)
	if errors.Is(err, errLeaving) {
		// Until then, a caller that tried again would only come back here.
		<-g.ctx.Done()
		return nil, err
	} else if err != nil {
		return nil, err
	}
	if err := g.table.insert(draft); err != nil {
		refund()
		if store.InDoubt(err) {
			g.persist(func() error { return g.table.delete(run.ID) }, func() {})
		}
		if !errors.Is(err, ErrKeyTaken) {
			err = rpc.Unavailable("nothing was run, because the gateway could not store the run: %v", err)
		}
		run.mu.Lock()
		run.state, run.refusal = ended, err
		run.mu.Unlock()
		reach(run.settled, run.started, run.done)
		g.ended(run, true)
		return nil, err
	}
	run.recorded(draft.Start)
	return run, nil
}

// idEncoding keeps the order of what it encodes, so that new rows go to the end of the index.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID is short, because models type it: 44 bits of milliseconds and 36 random ones.
func NewID(now time.Time) string {
	var id [10]byte
	_, _ = rand.Read(id[5:])
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMilli())<<20|binary.BigEndian.Uint64(id[:])&(1<<20-1))
	return idEncoding.EncodeToString(id[:])
}

func (g *Registry) admit(run *Run, draft Draft) (refund func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.quiet.Load() {
		return nil, errLeaving
	}
	agent := run.record.AgentId
	if running := g.perAgent[agent] + g.perAgentElsewhere[agent]; running >= draft.AgentLimits.Running {
		return nil, status.Errorf(codes.ResourceExhausted, "agent %q has %d commands running (%s): wait for one or kill one", agent, running, draft.AgentLimits.RunningKey)
	}
	if running := int(run.Host.Running.Load()); running >= draft.Limits.RunningPerHost {
		return nil, status.Errorf(codes.ResourceExhausted, "%s has %d commands running (limits.runningPerHost): try again later", run.Host.Name, running)
	}
	if refund, err = g.charge(agent, draft.AgentLimits, time.Now()); err == nil {
		g.add(run)
	}
	return refund, err
}

func (g *Registry) add(run *Run) {
	g.live[run.ID] = run
	g.perAgent[run.record.AgentId]++
	run.Host.Running.Add(1)
}

// ended takes a run out of the limits' counts.
func (g *Registry) ended(run *Run, idle bool) {
	agent := run.Record().AgentId
	g.mu.Lock()
	run.Host.Running.Add(-1)
	if g.perAgent[agent]--; g.perAgent[agent] == 0 {
		delete(g.perAgent, agent)
	}
	g.mu.Unlock()
	if idle {
		g.release(run)
	}
}

// release leaves a finished run to the database, and lets its event out.
func (g *Registry) release(run *Run) {
	record := run.Record()
	g.mu.Lock()
	released := g.live[run.ID] == run
	if released {
		delete(g.live, run.ID)
	}
	g.mu.Unlock()
	if released && (notifies(record) || record.Approval != nil) {
		g.announceEvents(conversationOf(record))
	}
}
