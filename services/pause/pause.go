// Package pause waits for a time, unless a context ends first.
package pause

import (
	"context"
	"time"
)

// For reports whether the whole duration has passed.
func For(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
