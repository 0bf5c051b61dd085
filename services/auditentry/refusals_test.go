package auditentry

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var entries, counted int64
		refusals := NewRefusals(func(entry *pb.AuditEntry) {
			mu.Lock()
			defer mu.Unlock()
			entries, counted = entries+1, counted+1+entry.Omitted
			if encoded, err := proto.Marshal(entry); err != nil || len(encoded) > 1000 {
				t.Errorf("%d bytes: %v", len(encoded), err)
			}
		})
		const flood = 6000
		for range flood {
			refusals.Note(&pb.Actor{SenderId: "\xff"}, strings.Repeat("é", 5000), "no")
			time.Sleep(time.Minute / flood)
		}
		time.Sleep(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if counted != flood || entries > refusalBurst+8 {
			t.Errorf("%d entries count %d refusals", entries, counted)
		}
	})
}
