package proctree

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type counted struct{ alive *atomic.Int32 }

func (c counted) discard() { c.alive.Add(-1) }

func TestPoolShrinksToWhatIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pool[counted]
		var alive atomic.Int32
		alive.Store(poolLimit + 10)
		expect := func(when string, want int32) {
			t.Helper()
			synctest.Wait()
			if got := alive.Load(); got != want {
				t.Errorf("%s: %d are kept, want %d", when, got, want)
			}
		}
		for range alive.Load() {
			p.put(counted{&alive})
		}
		expect("after a burst", poolLimit)
		for range 3 * poolIdle / time.Second {
			for range 5 {
				p.get()
			}
			for range 5 {
				p.put(counted{&alive})
			}
			time.Sleep(time.Second)
		}
		expect("with five in use", 5)
		time.Sleep(2 * poolIdle)
		expect("when idle", poolSpare)
		p.close()
		expect("when closed", 0)
	})
}
