package link

import (
	"sync"
	"time"
)

const maxHeartbeatEvery = 5 * time.Second

var started = time.Now()

// sinceStart stands still while the machine sleeps, as does a gateway on the same machine.
func sinceStart() time.Duration { return time.Since(started) }

// lease is the time for which a host may keep commands going unheard. It is
// counted from when a heartbeat was sent, which is before the gateway saw it,
// so it always ends before the gateway gives the host up.
type lease struct {
	now func() time.Duration
	// expired is called once for each lapse, with the lock held.
	expired func(grace time.Duration)

	mu    sync.Mutex
	grace time.Duration
	end   time.Duration
	// held is false before the first grant and after a lapse.
	held  bool
	timer *time.Timer
}

func (l *lease) renew(sentAt, grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// After a sleep, a new grant can come before the timer has seen the old one end.
	l.check()
	l.grace, l.end, l.held = grace, sentAt+grace, true
	l.arm()
}

// during calls do if the lease is held, and keeps it from lapsing meanwhile.
func (l *lease) during(do func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.check(); l.held {
		do()
	}
	return l.held
}

// check notices a lapse. The caller holds the lock.
func (l *lease) check() {
	if l.held && l.now() >= l.end {
		l.held = false
		l.expired(l.grace)
	}
}

// arm looks at the clock every few seconds, since a timer does not count sleep. The caller holds the lock.
func (l *lease) arm() {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(min(l.end-l.now(), 2*maxHeartbeatEvery), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.check(); l.held && l.timer != nil {
			l.arm()
		}
	})
}

func (l *lease) heartbeatEvery() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(max(l.grace/4, 10*time.Millisecond), maxHeartbeatEvery)
}

func (l *lease) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}
