package link

import (
	"testing"
	"time"
)

// A machine that wakes from sleep sees its clock jump while no timer has fired.
func TestLeaseThatEndedDuringSleep(t *testing.T) {
	var now time.Duration
	var lapses, starts int
	l := &lease{now: func() time.Duration { return now }, expired: func(time.Duration) { lapses++ }}
	defer l.stop()
	step := func(what string, wantLapses, wantStarts int) {
		t.Helper()
		if l.during(func() { starts++ }); lapses != wantLapses || starts != wantStarts {
			t.Fatalf("%s: %d lapses and %d starts", what, lapses, starts)
		}
	}
	step("before the first grant", 0, 0)
	l.renew(now, time.Minute)
	step("under the lease", 0, 1)
	now += time.Hour
	step("a start comes first after waking", 1, 1)
	l.renew(now, time.Minute)
	step("granted again", 1, 2)
	now += time.Hour
	l.renew(now, time.Minute)
	step("a grant comes first after waking", 2, 3)
}
