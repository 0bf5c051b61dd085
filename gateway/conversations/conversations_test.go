package conversations

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/schema"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store/testdb"
)

func TestOnlyUnusedPinsExpire(t *testing.T) {
	db := testdb.Open(t, schema.Migrations)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings, err := Open(t.Context(), db)
	must(err)
	now := time.Now()
	pin := func(session, ask string, days int) Key {
		key := Key{"main", session}
		must(settings.Change(key, func(set *pb.Conversation) error {
			set.Ask, set.Pins, set.PinsUsedAt = ask, map[string]string{"role=web": "id"}, timestamppb.New(now.AddDate(0, 0, -days))
			return nil
		}))
		return key
	}
	used, unused, strict := pin("used", "", 29), pin("unused", "", 40), pin("strict", "always", 40)
	must(settings.ExpirePins(now))
	settings, err = Open(t.Context(), db)
	must(err)
	if len(settings.Get(used).GetPins()) != 1 || settings.Get(unused) != nil || settings.Get(strict).GetAsk() != "always" || settings.Get(strict).GetPins() != nil {
		t.Errorf("left %v", settings.all)
	}
}
