// Package auditentry makes and words the entries of the audit log. It knows
// nothing about how they are stored or chained.
package auditentry

import (
	"crypto/rand"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

// Stamp gives an entry the present time if it has none, and returns a unique id that sorts by that time.
func Stamp(entry *pb.AuditEntry) (id string) {
	if entry.Time == nil {
		entry.Time = timestamppb.Now()
	}
	return fmt.Sprintf("%016x%.12s", entry.Time.AsTime().UnixNano(), rand.Text())
}

// Kind returns a kind as users spell it, such as "run.ended".
func Kind(kind pb.AuditKind) string {
	return strings.Replace(runview.Word(kind.String(), "AUDIT_KIND_"), "-", ".", 1)
}

// Clip makes text valid, and cuts it to about limit bytes, saying so.
func Clip(text string, limit int) string {
	if len(text) > limit {
		return rpc.Text(text[:limit]) + fmt.Sprintf("... (%d more bytes)", len(text)-limit)
	}
	return rpc.Text(text)
}

// IsHost reports whether a host, as people know it, is of the kind or has the name that a filter gives. An empty filter chooses all.
func IsHost(host, filter string) bool {
	kind, name, _ := strings.Cut(host, " ")
	return filter == "" || filter == host || filter == kind || filter == name
}

// Within reports whether a time is neither before since nor after until, of which either may be nil.
func Within(at, since, until *timestamppb.Timestamp) bool {
	return (since == nil || !at.AsTime().Before(since.AsTime())) && (until == nil || !at.AsTime().After(until.AsTime()))
}
