package registry

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/services/config"
)

// tooFast is the refusal of an agent that is over its rate.
type tooFast struct {
	agent  string
	limits config.AgentLimits
	wait   time.Duration
}

func (e tooFast) Error() string {
	return fmt.Sprintf("agent %q may start %d commands a minute (%s), and nothing was run: try again in %.0f s", e.agent, e.limits.PerMinute, e.limits.PerMinuteKey, e.wait.Seconds())
}

func (e tooFast) GRPCStatus() *status.Status {
	// The details are of a type that always encodes.
	refusal, _ := status.New(codes.ResourceExhausted, e.Error()).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(e.wait)})
	return refusal
}

// RetryAfter returns the whole seconds for which a rate limit, here or in another replica, asks a caller to wait, or 0.
func RetryAfter(err error) int {
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			return int(retry.RetryDelay.GetSeconds())
		}
	}
	return 0
}

// IsTooFast reports whether Start refused a run for its agent's rate.
func IsTooFast(err error) bool {
	_, is := errors.AsType[tooFast](err)
	return is
}

// charge takes a command from an agent's allowance. The caller holds the lock.
func (g *Registry) charge(agent string, limits config.AgentLimits, now time.Time) (refund func(), err error) {
	if limits.PerMinute == 0 {
		return func() {}, nil
	}
	perSecond, bucket := rate.Limit(limits.PerMinute)/60, g.allowances[agent]
	if bucket == nil || bucket.Limit() != perSecond || bucket.Burst() != limits.Burst {
		bucket = rate.NewLimiter(perSecond, limits.Burst)
		g.allowances[agent] = bucket
	}
	if !bucket.AllowN(now, 1) {
		seconds := math.Ceil((1 - bucket.TokensAt(now)) / float64(perSecond))
		return nil, tooFast{agent, limits, time.Duration(max(1, seconds)) * time.Second}
	}
	// Cancelling a reservation would give back less once others have been made.
	return func() { bucket.AllowN(time.Now(), -1) }, nil
}

// forgetAllowances drops those that are full, and so as good as new.
func (g *Registry) forgetAllowances(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.allowances, func(_ string, bucket *rate.Limiter) bool { return bucket.TokensAt(now) >= float64(bucket.Burst()) })
}
