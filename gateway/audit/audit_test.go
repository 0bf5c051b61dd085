package audit

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/schema"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLog(t *testing.T) *Log {
	db := testdb.Open(t, schema.Migrations)
	return New(db, []byte("key"), hclog.NewNullLogger())
}

// restarted returns another gateway's view of the same tables.
func (l *Log) restarted() *Log { return New(l.db, []byte("key"), l.log) }

var epoch = time.Now().Add(-1000 * time.Hour)

func hour(n int) *timestamppb.Timestamp {
	return timestamppb.New(epoch.Add(time.Duration(n) * time.Hour))
}

// fill chains an entry for each of these hours.
func fill(t *testing.T, l *Log, from, to int) {
	for n := from; n <= to; n++ {
		l.Note(&pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_RUN_ENDED, Time: hour(n), RunId: fmt.Sprint("run", n)})
	}
	must(0, l.seal(t.Context()))
}

func problems(t *testing.T, l *Log, kept *pb.AuditHead) string {
	var texts []string
	for _, problem := range must(l.VerifyLog(t.Context(), &pb.VerifyLogRequest{Kept: kept})).Problems {
		texts = append(texts, problem.Text)
	}
	return strings.Join(texts, "; ")
}

// all pages through the log.
func all(t *testing.T, l *Log, request *pb.ListEntriesRequest) (entries []*pb.AuditEntry) {
	for more := true; more; {
		page := must(l.ListEntries(t.Context(), request))
		entries, request.Cursor, more = append(entries, page.Entries...), page.Cursor, page.More
	}
	return entries
}

// One entry that PostgreSQL could not index once kept all later ones out of the chain.
func TestAMalformedEntryHoldsUpNoOther(t *testing.T) {
	l := newLog(t)
	l.Note(&pb.AuditEntry{RunId: "a\x00b"}, &pb.AuditEntry{ApprovalId: strings.Repeat("a", 1<<20)})
	if _, err := l.DeliverEntries(t.Context(), &pb.DeliverEntriesRequest{Items: []*pb.DeliverEntriesRequest_Item{{Id: "a", Entry: &pb.AuditEntry{Kind: 1 << 20}}}}); err == nil {
		t.Error("a kind that no column holds was taken")
	}
	fill(t, l, 1, 1)
	if entries, found := all(t, l, &pb.ListEntriesRequest{}), problems(t, l, nil); len(entries) != 3 || found != "" {
		t.Errorf("%d entries, and the problems %q", len(entries), found)
	}
}

func TestVerifyNamesWhatWasDone(t *testing.T) {
	const lostEnd = "says that the record of the newest entry was changed"
	for _, c := range []struct{ want, change string }{
		{"", `DELETE FROM audit_receipts`},
		{"entry 4 was changed", `UPDATE audit SET entry = (SELECT entry FROM audit WHERE seq = 5) WHERE seq = 4`},
		{"entry 4 was changed", `UPDATE audit SET hash = entry WHERE seq = 4`},
		{"entry 4 was changed", `UPDATE audit SET run_id = 'other' WHERE seq = 4`},
		{"entry 4 was changed", `UPDATE audit SET at = 0 WHERE seq = 4`},
		{"entry 10 was changed", `UPDATE audit SET kind = 9 WHERE seq = 10`},
		{"entry 1 was removed", `DELETE FROM audit WHERE seq = 1`},
		{"entries 3 to 5 were removed", `DELETE FROM audit WHERE seq BETWEEN 3 AND 5`},
		{"entry 10 was removed", `DELETE FROM audit WHERE seq = 10`},
		{"entries 1 to 10 were removed", `DELETE FROM audit`},
		{"entry 7 was moved to the place of entry 3; entry 3 was moved to the place of entry 7",
			`UPDATE audit SET seq = -seq WHERE seq IN (3, 7); UPDATE audit SET seq = 10 + seq WHERE seq < 0`},
		{"entry 0 was added before the start of the log", `INSERT INTO audit SELECT 0, at, late, kind, run_id, approval_id, hash, entry FROM audit WHERE seq = 1`},
		{"entry 9 " + lostEnd, `DELETE FROM audit WHERE seq > 8; DELETE FROM audit_ends`},
		{"entry 9 " + lostEnd, `DELETE FROM audit WHERE seq > 8; UPDATE audit_ends SET signed = (SELECT hash FROM audit WHERE seq = 8)`},
		{"the record of what retention removed was changed, or made with another key; entries 1 to 2 were removed",
			`DELETE FROM audit WHERE seq < 3; INSERT INTO audit_ends SELECT 'start', 2, signed FROM audit_ends`},
		{"entry 11 says that an entry of", `INSERT INTO audit_pending SELECT 'x', entry, hash FROM audit WHERE seq = 1`},
	} {
		l := newLog(t)
		fill(t, l, 1, 10)
		for query := range strings.SplitSeq(c.change, ";") {
			must(l.db.Write(store.SQL(query)))
		}
		// Going on must not cover it up.
		l = l.restarted()
		for range 2 {
			got := problems(t, l, nil)
			if got != c.want && (!strings.Contains(c.want, "says that") || !strings.HasPrefix(got, c.want) || strings.Contains(got, ";")) {
				t.Errorf("%s: got %q, want %q", c.change, got, c.want)
			}
			fill(t, l, 11, 12)
		}
	}
}

func TestAKeptHeadShowsAReplacedLog(t *testing.T) {
	l, other := newLog(t), newLog(t)
	fill(t, l, 1, 5)
	kept := must(l.VerifyLog(t.Context(), &pb.VerifyLogRequest{})).Head
	if fill(t, l, 6, 7); problems(t, l, kept) != "" {
		t.Error(problems(t, l, kept))
	}
	if fill(t, other, 2, 4); !strings.Contains(problems(t, other, kept), "ends at entry 3") {
		t.Error(problems(t, other, kept))
	}
	if fill(t, other, 5, 9); !strings.Contains(problems(t, other, kept), "entry 5 is not the head that was kept") {
		t.Error(problems(t, other, kept))
	}
	if got := problems(t, New(l.db, []byte("another key"), l.log), nil); !strings.HasPrefix(got, "entry 1 was changed") {
		t.Error(got)
	}
}

func TestRetentionKeepsTheRestVerifiable(t *testing.T) {
	l := newLog(t)
	fill(t, l, 1, 2*pruneBatch+50)
	must(0, l.prune(t.Context(), hour(2*pruneBatch+10).AsTime()))
	entries := all(t, l, &pb.ListEntriesRequest{OldestFirst: true})
	if len(entries) != 42 || entries[0].Seq != 2*pruneBatch+10 || entries[41].Kind != pb.AuditKind_AUDIT_KIND_LOG_PRUNED || problems(t, l, nil) != "" {
		t.Fatalf("%d entries from %v: %s", len(entries), entries[0], problems(t, l, nil))
	}
	// Making an entry look old does not get it removed.
	must(l.db.Write(store.SQL(`UPDATE audit SET at = 0 WHERE seq = $1`, entries[0].Seq)))
	must(0, l.prune(t.Context(), hour(1).AsTime()))
	if got := problems(t, l, nil); got != fmt.Sprintf("entry %d was changed", entries[0].Seq) {
		t.Error(got)
	}
}

func TestGatewaysShareOneChain(t *testing.T) {
	first := newLog(t)
	const gateways, each = 4, 100
	var writers sync.WaitGroup
	for g := range gateways {
		l := first.restarted()
		writers.Go(func() {
			for n := range each {
				l.Note(&pb.AuditEntry{Target: fmt.Sprint(g, "/", n)})
				must(0, l.seal(t.Context()))
			}
		})
	}
	writers.Wait()
	seen := map[string]bool{}
	entries := all(t, first, &pb.ListEntriesRequest{})
	for _, entry := range entries {
		seen[entry.Target] = true
	}
	if len(entries) != gateways*each || len(seen) != len(entries) || problems(t, first, nil) != "" {
		t.Errorf("%d entries, %d different: %s", len(entries), len(seen), problems(t, first, nil))
	}
}

func TestADeliveryCountsOnce(t *testing.T) {
	l := newLog(t)
	for _, ids := range [][]string{{"a"}, {"a", "b"}, {"b"}} {
		request := &pb.DeliverEntriesRequest{}
		for _, id := range ids {
			request.Items = append(request.Items, &pb.DeliverEntriesRequest_Item{Id: id, Entry: &pb.AuditEntry{Target: id}})
		}
		must(l.restarted().DeliverEntries(t.Context(), request))
		must(0, l.seal(t.Context()))
	}
	if entries := all(t, l, &pb.ListEntriesRequest{}); len(entries) != 2 {
		t.Error(entries)
	}
}

func TestTimesFindEntriesThatCameLate(t *testing.T) {
	l := newLog(t)
	fill(t, l, 1, 30)
	fill(t, l, 11, 11)
	fill(t, l, 31, 40)
	for _, oldestFirst := range []bool{true, false} {
		var seqs []int64
		for _, entry := range all(t, l, &pb.ListEntriesRequest{Filter: &pb.AuditFilter{Since: hour(10), Until: hour(12)}, Limit: 1, OldestFirst: oldestFirst}) {
			seqs = append(seqs, entry.Seq)
		}
		if !oldestFirst {
			slices.Reverse(seqs)
		}
		if !slices.Equal(seqs, []int64{10, 11, 12, 31}) {
			t.Error(seqs)
		}
	}
}

func TestChangesOfSettingsHideSecrets(t *testing.T) {
	l := newLog(t)
	settings := func(secret, more string) []string {
		return l.settingsOf(fmt.Appendf(nil, `{channels: {x: %q}, approvals: {targets: [{botToken: %[1]q, url: %[1]q}]}, tools: {exec: {env: {A: %[1]q}}},
			agents: {main: {allowlist: [{pattern: "login", args: [%[1]q], source: "allow-always"}, %s]}}}`, secret, more))
	}
	changes := difference(settings("first-value", `{pattern: "ls", lastUsedAt: 1}`), settings("other-value", `{pattern: "ls", lastUsedAt: 2}, "date"`))
	if text := strings.Join(changes, "\n"); len(changes) != 9 || strings.Contains(text, "-value") || !slices.Contains(changes, `+ agents.main.allowlist: "date"`) {
		t.Error(text)
	}
}
