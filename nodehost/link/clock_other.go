//go:build !linux && !darwin

package link

import "time"

// sinceBoot is Go's monotonic clock, which on Windows goes on while the machine sleeps.
func sinceBoot() time.Duration { return sinceStart() }
