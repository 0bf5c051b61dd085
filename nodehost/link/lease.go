package link

import (
	"sync"
	"time"
)

const maxHeartbeatEvery = 5 * time.Second

// lease is the time for which a host may keep commands going unheard. It is
// counted from when a heartbeat was sent, which is before the gateway saw it,
// so it always ends before the gateway gives the host up.
type lease struct {
	origin  time.Time
	expired func(grace time.Duration)

	mu    sync.Mutex
	grace time.Duration
	timer *time.Timer
}

func newLease(expired func(grace time.Duration)) *lease {
	return &lease{origin: time.Now(), expired: expired}
}

func (l *lease) now() time.Duration { return time.Since(l.origin) }

func (l *lease) renew(sentAt, grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.grace = grace
	l.timer = time.AfterFunc(sentAt+grace-l.now(), func() { l.expired(grace) })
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
	}
}
