package registry

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/traceparent"
)

// Monitor hears of runs, for metrics, traces and the log. Its methods must not block.
type Monitor interface {
	// Started is for a command that needed no approval, with the time since its call arrived.
	Started(record *pb.RunRecord, overhead time.Duration)
	// Ended comes once the end is stored. With a refusal, the record has no outcome.
	Ended(record *pb.RunRecord, refusal error)
}

// Adopted counts the unfinished runs that this replica has taken over from others.
func (g *Registry) Adopted() int64 { return g.adopted.Load() }

// spanOf names one of a run's spans, if it is traced.
func spanOf(record *pb.RunRecord, name string) traceparent.Value {
	return traceparent.Parse(record.Traceparent).Child(record.Id, name)
}

// logError is for the holder of the lock.
func (r *Run) logError(message string, err error) {
	r.registry.log.Error(message, spanOf(r.record, traceparent.Run).LogFields(r.ID, "error", err)...)
}

// noteVerdict keeps the time of the host's first word on a traced run. The caller holds the lock.
func (r *Run) noteVerdict() {
	if r.record.Traceparent != "" && r.record.JudgedAt == nil && r.state == starting {
		r.amend(func(record *pb.RunRecord) { record.JudgedAt = timestamppb.Now() })
	}
}
