// Package hosts is the gateway's end of the links: who is connected, whose lease
// has run out, and calls that outlast a broken link. It knows nothing about
// stored runs.
package hosts

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const (
	// endingTime is how long a host, or what outlives it, needs to end its trees.
	endingTime = 2500 * time.Millisecond
	probeEvery = 200 * time.Millisecond
	// maxSilence is several heartbeats. After it a link counts as broken, though its lease goes on.
	maxSilence = 30 * time.Second
	drainTime  = 200 * time.Millisecond
)

// Observer hears what hosts report. Its methods must not wait for a host.
type Observer interface {
	// Connected comes first on each link, with the runs that the host knows.
	Connected(link *Link, runIDs []string)
	// These return an error for a run that is not the host's, which ends the link.
	Asking(link *Link, asking *pb.Asking) error
	Started(link *Link, started *pb.Started) error
	Finished(link *Link, finished *pb.Finished) error
	// Adopt takes up the unfinished runs of a host that this replica has claimed. It comes before Connected.
	Adopt(host *Host) error
	// Gone says that none of the host's commands can still be running.
	Gone(host *Host, why string)
}

// Host is a place where commands run, whether or not it is connected.
type Host struct {
	ID identity.ID
	// Name is how errors refer to it, as in "on the gateway host".
	Name string
	// Alive, when set, tells without a link whether the host's process exists.
	Alive func() bool
	// OutOfMemory, when set, tells whether a host that is gone was killed for lack of memory.
	OutOfMemory func() bool
	// Remedy says how to bring the host back.
	Remedy string
	// Barred, when set, is why this host never has a link.
	Barred error

	// Running counts its unfinished runs, for the registry.
	Running atomic.Int32
	// RunningElsewhere is another replica's count, a moment ago.
	RunningElsewhere atomic.Int32

	dropped atomic.Bool

	// turn keeps the observer from hearing Gone after a later Connected.
	turn sync.Mutex

	mu    sync.Mutex
	link  *Link
	epoch uint64
	// leaseEnd is when the host will have begun to end its commands.
	leaseEnd time.Time
	gone     bool
	// held says that its runs are in this process, and elsewhere that another replica has claimed it.
	held, elsewhere bool
	// check is the next look at a host without a link.
	check   *time.Timer
	changed chan struct{}
}

// Link returns the current link, or nil.
func (h *Host) Link() *Link {
	link, _, _ := h.state()
	return link
}

func (h *Host) state() (link *Link, gone bool, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.changed == nil {
		h.changed = make(chan struct{})
	}
	return h.link, h.gone, h.changed
}

func (h *Host) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// Away is the error for a host that can't be reached.
func (h *Host) Away() error { return rpc.Unavailable("%s is not connected: %s", h.Name, h.Remedy) }

// AwaitLink returns a link, waiting until ctx ends or the host is gone.
func (h *Host) AwaitLink(ctx context.Context) (*Link, error) {
	if h.Barred != nil {
		return nil, h.Barred
	}
	for {
		link, gone, changed := h.state()
		if link != nil && link.ctx.Err() == nil {
			return link, nil
		} else if err := h.Here(); err != nil {
			return nil, err
		} else if gone && (h.Alive == nil || !h.Alive()) {
			return nil, h.Away()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, h.Away()
		}
	}
}

// Call asks the host, and asks again on the next link if this one breaks.
func (h *Host) Call(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	return h.persist(ctx, func(link *Link) (*pb.Reply, error) { return link.call(ctx, call) })
}

func (h *Host) persist(ctx context.Context, try func(*Link) (*pb.Reply, error)) (*pb.Reply, error) {
	for {
		link, err := h.AwaitLink(ctx)
		if err != nil {
			return nil, err
		}
		reply, err := try(link)
		if failure := reply.GetFailure(); failure != nil {
			return nil, rpc.FromFailure(failure)
		} else if !errors.Is(err, errBroken) {
			return reply, err
		}
	}
}

func (h *Host) extendLease(grace time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaseEnd = time.Now().Add(grace)
}

// watch declares the host gone once it has been without a link for longer than
// its commands can outlive that. It stops at the next link, or when ctx ends.
func (h *Host) watch(ctx context.Context, observer Observer) {
	var diedAt time.Time
	var check func()
	schedule := func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		next := time.Until(h.leaseEnd) + endingTime
		if h.Alive != nil {
			next = probeEvery
		}
		if h.check != nil {
			h.check.Stop()
		}
		h.check = time.AfterFunc(next, check)
	}
	check = func() {
		h.turn.Lock()
		defer h.turn.Unlock()
		h.mu.Lock()
		settled, overdue := h.link != nil || h.gone || h.elsewhere || ctx.Err() != nil, time.Since(h.leaseEnd) >= endingTime
		h.mu.Unlock()
		if !settled && diedAt.IsZero() && h.Alive != nil && !h.Alive() {
			diedAt = time.Now()
		}
		switch {
		case settled:
		case !diedAt.IsZero() && time.Since(diedAt) > endingTime:
			h.giveUp(observer, h.Name+" died")
		case overdue:
			h.giveUp(observer, h.Name+" was silent for longer than gateway.hostGraceSeconds")
		default:
			schedule()
		}
	}
	schedule()
}

// giveUp is called with the turn held.
func (h *Host) giveUp(observer Observer, why string) {
	observer.Gone(h, why)
	h.update(func() { h.gone = true })
}
