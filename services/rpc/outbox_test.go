package rpc

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutboxHoldsAMessageUntilTheNextOrForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outbox, delivered := NewOutbox[int](), make(chan int, 4)
		go func() {
			_ = outbox.Deliver(t.Context(), func(message *int) error {
				delivered <- *message
				return nil
			})
		}()
		expect := func(want ...int) {
			t.Helper()
			var sent []int
			for synctest.Wait(); len(delivered) > 0; {
				sent = append(sent, <-delivered)
			}
			if !slices.Equal(sent, want) {
				t.Fatalf("sent %v, want %v", sent, want)
			}
		}
		outbox.PostSoon(new(1))
		expect()
		outbox.Post(new(2))
		expect(1, 2)
		for message := range 2 {
			outbox.PostSoon(new(message))
			time.Sleep(maxHeld)
			expect(message)
		}
	})
}
