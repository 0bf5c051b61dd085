package members

import (
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	maxFailures   = 10
	attemptWindow = time.Minute
	// maxAddresses bounds the memory. Beyond it, all further addresses share one count.
	maxAddresses = 10000
)

// Attempts limits failed joins, renewals and sign-ins by address. Successes are free, since a fleet may share one.
type Attempts struct {
	mu       sync.Mutex
	since    time.Time
	failures map[string]int
}

// bucket returns the key under which an address counts. The caller holds the lock.
func (a *Attempts) bucket(address string) string {
	if time.Since(a.since) > attemptWindow {
		a.since, a.failures = time.Now(), map[string]int{}
	}
	if _, known := a.failures[address]; !known && len(a.failures) >= maxAddresses {
		return ""
	}
	return address
}

// Allow refuses an address that has failed too often.
func (a *Attempts) Allow(address string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if key := a.bucket(address); a.failures[key] >= maxFailures {
		return status.Error(codes.ResourceExhausted, "too many failed attempts from this address: wait a minute")
	}
	return nil
}

// Failed counts a failure.
func (a *Attempts) Failed(address string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := a.bucket(address)
	a.failures[key]++
}
