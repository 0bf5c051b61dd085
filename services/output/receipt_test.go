package output

import (
	"testing"
	"testing/synctest"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestUnconfirmedBytesAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := New(&memory{limit: MinStorage})
		log.Hold(true)
		defer log.Hold(false)
		go log.Append(make([]byte, 4*MinStorage), false)
		from := func(offset, unconfirmed int64) *pb.Excerpt {
			synctest.Wait()
			return read(t, log, &pb.OutputQuery{Offset: offset, Unconfirmed: unconfirmed, HeadBytes: MinStorage, WaitBeyond: &offset, Lossless: true})
		}
		if excerpt := from(MinStorage, MinStorage); len(excerpt.Spans) > 0 || excerpt.Complete {
			t.Fatalf("with no room left, the wait ended with %v", excerpt)
		}
		if rejoined := from(0, 0); len(rejoined.Spans[0].Data) != MinStorage {
			t.Errorf("a reader that rejoins gets %d bytes", len(rejoined.Spans[0].Data))
		}
		if confirmed := from(MinStorage, 0); len(confirmed.Spans) == 0 {
			t.Error("nothing follows the receipt")
		}
	})
}
