// Package monitor turns what happens to runs into metrics, spans and log lines. None of them has a command's text.
package monitor

import (
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/traceparent"
	"github.com/reins/reins/services/tracing"
)

// HostKinds are the values of the label host.
var HostKinds = []string{string(config.HostGateway), string(config.HostSandbox), string(config.HostNode)}

// Monitor implements registry.Monitor.
type Monitor struct {
	Tracer *tracing.Tracer
	log    hclog.Logger
	// These are nil without metrics.
	runs, refusals       *prometheus.CounterVec
	overheads, durations *prometheus.HistogramVec
}

// New takes nil for what is off.
func New(set *metrics.Set, tracer *tracing.Tracer, log hclog.Logger) *Monitor {
	m := &Monitor{Tracer: tracer, log: log}
	if set == nil {
		return m
	}
	m.runs = set.Counter("runs_total", "Runs that have ended.", "host", "outcome")
	m.refusals = set.Counter("refusals_total", "Commands and patches that got no run.", "reason")
	m.overheads = set.Durations("run_start_seconds", "From a call's arrival to the host's word that the command runs, if it needed no approval.", time.Millisecond, time.Minute, "host")
	m.durations = set.Durations("run_duration_seconds", "How long commands ran.", 10*time.Millisecond, time.Hour, "host")
	// A counter that first appears at 1 shows no increase.
	for _, host := range HostKinds {
		for _, outcome := range []string{"ok", "failed", "signal", "manual-cancel", "overall-timeout", "lost", "denied", "oom"} {
			m.runs.WithLabelValues(host, outcome)
		}
	}
	for _, reason := range []string{"denied", "invalid_request", "rate_limited", "too_many", "unavailable", "internal"} {
		m.refusals.WithLabelValues(reason)
	}
	return m
}

// Refused counts a call that got no run.
func (m *Monitor) Refused(why error) {
	if m.refusals != nil {
		m.refusals.WithLabelValues(reasonOf(why)).Inc()
	}
}

func reasonOf(refusal error) string {
	if registry.IsTooFast(refusal) {
		return "rate_limited"
	}
	_, kind := rpc.HTTPStatus(refusal)
	return kind
}

// Started implements registry.Monitor.
func (m *Monitor) Started(record *pb.RunRecord, overhead time.Duration) {
	if m.overheads != nil {
		m.overheads.WithLabelValues(record.Host).Observe(overhead.Seconds())
	}
}

// Ended implements registry.Monitor.
func (m *Monitor) Ended(record *pb.RunRecord, refusal error) {
	outcome, parent := outcomeOf(record, refusal), traceparent.Parse(record.Traceparent)
	if refusal != nil {
		m.Refused(refusal)
	} else if m.runs != nil {
		m.runs.WithLabelValues(record.Host, outcome).Inc()
		if record.StartedAt != nil {
			m.durations.WithLabelValues(record.Host).Observe(record.Outcome.GetDuration().AsDuration().Seconds())
		}
	}
	if m.Tracer != nil && parent != "" {
		m.trace(record, parent, outcome)
	}
	level := hclog.Debug
	if outcome == "lost" {
		level = hclog.Warn
	}
	if level >= m.log.GetLevel() {
		m.log.Log(level, "run ended", parent.LogFields(record.Id, "agent", record.AgentId, "host", registry.HostLabel(record), "outcome", outcome)...)
	}
}

func outcomeOf(record *pb.RunRecord, refusal error) string {
	switch outcome := record.Outcome; {
	case refusal != nil:
		return "refused"
	case outcome.GetReason() != pb.ExitReason_EXIT_REASON_EXIT:
		return metrics.Word(outcome.GetReason(), "EXIT_REASON_")
	case outcome.ExitCode != 0:
		return "failed"
	}
	return "ok"
}
