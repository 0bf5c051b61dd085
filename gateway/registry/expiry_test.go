package registry

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/schema"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRunsExpireInStages(t *testing.T) {
	db := testdb.Open(t, schema.Migrations)
	ctx, shutDown := context.WithCancel(t.Context())
	g := must(Open(ctx, db, nil, nil, nil, nil, nil, hclog.NewNullLogger()))
	defer g.Close()
	defer shutDown()

	now := time.Now()
	const runs = 2*expiryBatch + 1
	for i := range runs {
		record := &pb.RunRecord{Id: fmt.Sprint(i), AgentId: "a", Session: true, NotifyOnExit: true}
		draft := Draft{Record: record}
		if i == 0 {
			draft.Key = "key"
		}
		must(0, g.table.insert(draft))
		record.Outcome, record.EndedAt = &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_EXIT}, timestamppb.New(now.Add(time.Duration(i)*time.Millisecond))
		must(0, g.table.finish(record, &pb.Capture{Data: make([]byte, 98)}))
	}
	must(0, g.table.insert(Draft{Record: &pb.RunRecord{Id: "unfinished"}}))

	limits := config.Limits{OutputRetention: time.Hour, RecordRetention: 2 * time.Hour, HostOutputBytes: 10000}
	for _, step := range []struct {
		age time.Duration
		// want counts records, captures, keys and events.
		want []int
	}{
		{time.Minute, []int{runs + 1, 90, 1, runs}},
		{90 * time.Minute, []int{runs + 1, 0, 1, 1}},
		{3 * time.Hour, []int{2, 0, 1, 1}},
		{keyLifetime + time.Minute, []int{1, 0, 0, 1}},
	} {
		must(0, g.Expire(now.Add(step.age), limits))
		got := must(db.Query(ctx, store.SQL(`SELECT COUNT(*) FROM runs UNION ALL SELECT COUNT(capture) FROM runs
			UNION ALL SELECT COUNT(retry_key) FROM runs UNION ALL SELECT COUNT(*) FROM events`), store.Value[int]))
		if !slices.Equal(got, step.want) {
			t.Errorf("after %v: %v, want %v", step.age, got, step.want)
		}
	}
}

func TestIDsSortByTime(t *testing.T) {
	now := time.Now()
	for i := range 1000 {
		earlier, later := NewID(now.Add(time.Duration(i)*time.Millisecond)), NewID(now.Add(time.Duration(i+1)*time.Millisecond))
		if earlier >= later || earlier == NewID(now.Add(time.Duration(i)*time.Millisecond)) {
			t.Fatalf("%s, then %s", earlier, later)
		}
	}
}
