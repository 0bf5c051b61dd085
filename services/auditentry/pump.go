package auditentry

import (
	"context"
	"time"
)

const (
	idleEvery  = time.Minute
	retryEvery = time.Second
)

// Pump moves on entries that others commit in transactions of their own. It is told
// before the commit, so it looks again and again, ever less often.
type Pump chan struct{}

// NewPump returns a pump that has not been woken.
func NewPump() Pump { return make(Pump, 1) }

// Wake says that an entry is about to be committed.
func (p Pump) Wake() {
	select {
	case p <- struct{}{}:
	default:
	}
}

// Run calls move at once, and within delay of each Wake, until ctx ends. It reports the first of a series of failures.
func (p Pump) Run(ctx context.Context, delay time.Duration, move func(context.Context) error, report func(error)) {
	for pause, failing := delay, false; ; pause = min(2*pause, idleEvery) {
		err := move(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			report(err)
		}
		if failing = err != nil; failing {
			pause = retryEvery
		}
		select {
		case <-time.After(pause):
		case <-p:
			pause = delay
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}
