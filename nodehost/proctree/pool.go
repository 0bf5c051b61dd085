package proctree

import (
	"slices"
	"sync"
	"time"
)

const (
	poolLimit = 64
	poolSpare = 2 // kept however long they idle
	poolIdle  = 15 * time.Second
)

// A pool keeps idle containers, which cost more to make than a short command
// does to run. Its timer is set only while there is something to trim.
type pool[T interface{ discard() }] struct {
	mu     sync.Mutex
	idle   []T // the most recently used is last
	unused int // how many have stayed idle since the timer was set
	timer  *time.Timer
	closed bool
}

func (p *pool[T]) get() (item T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return item, false
	}
	item, p.idle = p.idle[last], p.idle[:last]
	p.unused = min(p.unused, last)
	return item, true
}

func (p *pool[T]) put(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == poolLimit {
		item.discard()
		return
	}
	p.idle = append(p.idle, item)
	p.scheduleTrim()
}

func (p *pool[T]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.timer != nil {
		p.timer.Stop()
	}
	p.discardOldest(len(p.idle))
}

func (p *pool[T]) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discardOldest(max(0, min(p.unused, len(p.idle)-poolSpare)))
	p.timer = nil
	p.scheduleTrim()
}

// scheduleTrim is called with mu held.
func (p *pool[T]) scheduleTrim() {
	if p.timer == nil && len(p.idle) > poolSpare {
		p.unused = len(p.idle)
		p.timer = time.AfterFunc(poolIdle, p.trim)
	}
}

// discardOldest is called with mu held.
func (p *pool[T]) discardOldest(n int) {
	for _, item := range p.idle[:n] {
		item.discard()
	}
	p.idle = slices.Delete(p.idle, 0, n)
}
