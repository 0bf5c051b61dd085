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

// attempts limits failed joins and renewals by address. Successes are free, since a fleet may share one.
type attempts struct {
	mu       sync.Mutex
	since    time.Time
	failures map[string]int
}

// bucket returns the key under which an address counts. The caller holds the lock.
func (a *attempts) bucket(address string) string {
	if time.Since(a.since) > attemptWindow {
		a.since, a.failures = time.Now(), map[string]int{}
	}
	if _, known := a.failures[address]; !known && len(a.failures) >= maxAddresses {
		return ""
	}
	return address
}

func (a *attempts) allow(address string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if key := a.bucket(address); a.failures[key] >= maxFailures {
		return status.Error(codes.ResourceExhausted, "too many failed attempts from this address: wait a minute")
	}
	return nil
}

func (a *attempts) failed(address string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := a.bucket(address)
	a.failures[key]++
}
