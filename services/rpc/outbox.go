package rpc

import (
	"context"
	"sync"
	"time"
)

// maxHeld is how long a message that is in no hurry waits for company.
const maxHeld = 10 * time.Millisecond

// Outbox lets many goroutines send on one stream, in order and without waiting
// for the peer. Two peers that both waited could deadlock.
type Outbox[T any] struct {
	mu     sync.Mutex
	queue  []*T
	posted chan struct{}
	// holding says that a timer will release the queue.
	holding bool
}

// NewOutbox returns an empty outbox.
func NewOutbox[T any]() *Outbox[T] {
	return &Outbox[T]{posted: make(chan struct{}, 1)}
}

// Post queues a message, which must not change afterwards.
func (o *Outbox[T]) Post(message *T) {
	o.mu.Lock()
	o.queue = append(o.queue, message)
	o.mu.Unlock()
	o.release()
}

// PostSoon is Post for a message that can go with the next one, which spares both peers a wake-up.
func (o *Outbox[T]) PostSoon(message *T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queue = append(o.queue, message); o.holding {
		return
	}
	o.holding = true
	time.AfterFunc(maxHeld, func() {
		o.mu.Lock()
		o.holding = false
		o.mu.Unlock()
		o.release()
	})
}

func (o *Outbox[T]) release() {
	select {
	case o.posted <- struct{}{}:
	default:
	}
}

// Backlog counts the messages that wait.
func (o *Outbox[T]) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue)
}

// Deliver sends what is posted until ctx ends or send fails.
func (o *Outbox[T]) Deliver(ctx context.Context, send func(*T) error) error {
	var batch []*T
	for {
		select {
		case <-o.posted:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		o.mu.Lock()
		batch, o.queue = o.queue, batch[:0]
		o.mu.Unlock()
		for _, message := range batch {
			if err := send(message); err != nil {
				return err
			}
		}
		clear(batch)
	}
}
