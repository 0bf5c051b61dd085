package rpc

import (
	"context"
	"sync"
)

// Calls lets an Admit end the calls in progress of a credential that is revoked. The zero value is ready.
type Calls struct {
	mu     sync.Mutex
	owners map[*context.CancelCauseFunc]string
}

// Track returns the context for a call. Check the credential afterwards, so that no revocation falls in between.
func (c *Calls) Track(ctx context.Context, owner string) context.Context {
	ctx, end := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owners == nil {
		c.owners = map[*context.CancelCauseFunc]string{}
	}
	c.owners[&end] = owner
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.owners, &end)
	})
	return ctx
}

// End ends an owner's calls.
func (c *Calls) End(owner string, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for end, whose := range c.owners {
		if whose == owner {
			(*end)(cause)
		}
	}
}
