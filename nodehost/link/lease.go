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
	now     func() time.Duration
	expired func(grace time.Duration)

	mu    sync.Mutex
	grace time.Duration
	end   time.Duration
	timer *time.Timer
}

func (l *lease) renew(sentAt, grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grace, l.end = grace, sentAt+grace
	l.arm()
}

// arm looks at the clock every few seconds, since a timer does not count sleep. The caller holds the lock.
func (l *lease) arm() {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(min(l.end-l.now(), 2*maxHeartbeatEvery), func() {
		l.mu.Lock()
		grace, over := l.grace, l.now() >= l.end
		if !over && l.timer != nil {
			l.arm()
		}
		l.mu.Unlock()
		if over {
			l.expired(grace)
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
