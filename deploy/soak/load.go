//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// callersPerPlace keeps the load on the other hosts while one is away.
const callersPerPlace = 4

// newJob takes the next id. With the seed, that chooses the kind unless one is given.
func (r *rig) newJob(p place, k *kind) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := firstID + len(r.jobs)
	j := &job{rig: r, id: id, kind: k, place: p, random: rand.New(rand.NewPCG(r.seed, uint64(id)))}
	if k == nil {
		j.kind = mix[j.random.IntN(len(mix))]
	}
	r.jobs = append(r.jobs, j)
	return j
}

// mix has each kind as often as its share.
var mix = func() (all []*kind) {
	for _, k := range kinds {
		all = append(all, slices.Repeat([]*kind{k}, k.share)...)
	}
	return all
}()

func (r *rig) issued() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.jobs)
}

// load runs commands until there have been enough. After a failure a caller waits for its
// host, so a fault costs a few commands however long the machine takes to recover from it.
func (r *rig) load(ctx context.Context, enough func() bool) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var callers sync.WaitGroup
	for _, p := range slices.Repeat(r.places, callersPerPlace) {
		callers.Go(func() {
			for ctx.Err() == nil && !enough() {
				if r.newJob(p, nil).run(ctx) {
					continue
				}
				if err := r.awaitPlace(ctx, p); err != nil && ctx.Err() == nil {
					r.verdict.violate(staysUp, "%v", err)
					giveUp()
				}
			}
		})
	}
	callers.Wait()
}

// loadUnderFaults goes on until the last fault is over, and a while longer if something has yet to succeed.
func (r *rig) loadUnderFaults(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	var aside sync.WaitGroup
	defer aside.Wait()
	defer stop()
	var injected atomic.Bool
	aside.Go(func() {
		defer injected.Store(true)
		r.injectFaults(ctx)
	})
	aside.Go(func() {
		for tick := time.Tick(30 * time.Second); ; {
			select {
			case <-tick:
				fmt.Println(clock(), r.issued(), "commands")
			case <-ctx.Done():
				return
			}
		}
	})
	r.load(ctx, func() bool {
		issued := r.issued()
		return issued >= r.commands && injected.Load() && (issued >= 2*r.commands+10*len(mix) || r.verdict.unproven(r.places) == nil)
	})
}

// stallReaders leaves a watcher of events, and a stream that is larger than all buffers on its way, unread for a while.
func (r *rig) stallReaders(ctx context.Context, p place, stall func()) {
	watching, stop := context.WithCancel(actingAs(ctx, string(p)))
	defer stop()
	_, _ = r.gateway.Process.WatchEvents(watching, &pb.WatchEventsRequest{Cursor: new(int64(0))}) // The gateway may be down.
	r.newJob(p, &kind{name: "stream with a stalled reader", program: allowed, ends: exits, drive: func(j *job, ctx context.Context) error {
		return j.stream(ctx, j.request("print", 2_000_000), nil, stall)
	}}).run(ctx)
}
