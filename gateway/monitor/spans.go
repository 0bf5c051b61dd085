package monitor

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/traceparent"
	"github.com/reins/reins/services/tracing"
)

// trace makes a run's spans from its record, so that any replica that sees its end can.
func (m *Monitor) trace(record *pb.RunRecord, parent traceparent.Value, outcome string) {
	created, ended, run := record.CreatedAt.AsTime(), time.Now(), parent.Child(record.Id, traceparent.Run)
	failure := outcome
	if outcome == "ok" {
		failure = ""
	}
	common := []attribute.KeyValue{attribute.String("reins.run", record.Id), attribute.String("reins.host", registry.HostLabel(record))}
	emit := func(span tracing.Span, attributes ...attribute.KeyValue) {
		span.ID, span.Attributes = parent.Child(record.Id, span.Name), slices.Concat(attributes, common)
		m.Tracer.Record(span)
	}
	emit(tracing.Span{Name: traceparent.Run, Parent: parent, Start: created, End: ended, Failure: failure},
		attribute.String("reins.agent", record.AgentId), attribute.String("reins.outcome", outcome))

	judged := created
	if record.JudgedAt != nil {
		if judged = record.JudgedAt.AsTime(); record.StartedAt != nil && record.Approval == nil {
			// The host has timed this itself.
			judged = record.StartedAt.AsTime()
		}
		emit(tracing.Span{Name: traceparent.Judge, Parent: run, OnHost: true, Start: created, End: judged},
			attribute.String("reins.verdict", metrics.Word(record.Ruling.GetVerdict(), "VERDICT_")))
	}
	started := ended
	if record.StartedAt != nil {
		started = record.StartedAt.AsTime()
		var exit []attribute.KeyValue
		if record.Outcome.GetReason() == pb.ExitReason_EXIT_REASON_EXIT {
			exit = append(exit, attribute.Int("process.exit.code", int(record.Outcome.ExitCode)))
		}
		took := min(record.Outcome.GetDuration().AsDuration(), ended.Sub(started))
		emit(tracing.Span{Name: traceparent.Execute, Parent: run, OnHost: true, Start: started, End: started.Add(took), Failure: failure}, exit...)
	}
	if approval := record.Approval; approval != nil {
		emit(tracing.Span{Name: traceparent.Approval, Parent: run, Start: judged, End: started},
			attribute.String("reins.approval", approval.Id), attribute.String("reins.decision", metrics.Word(approval.Resolution.GetDecision(), "DECISION_")))
	}
}
