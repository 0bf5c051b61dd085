// Package servermetrics has the metrics that gateway and approver share, and that a host must not link.
package servermetrics

import (
	"context"
	"math"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"google.golang.org/grpc"

	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/store"
)

// Interceptors count a gRPC server's calls. A nil set has none.
func Interceptors(set *metrics.Set) []grpc.ServerOption {
	if set == nil {
		return nil
	}
	calls := grpcprom.NewServerMetrics()
	set.Add(calls)
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(calls.UnaryServerInterceptor()), grpc.ChainStreamInterceptor(calls.StreamServerInterceptor())}
}

// Database serves a database's health. Backlog counts the audit entries that wait in it.
func Database(set *metrics.Set, db *store.DB, backlog store.Statement) {
	replica := db.Replica()
	set.Gauge("database_up", "1 while the service can reach its database.", func() float64 { return metrics.Bool(replica == nil || replica.Connected()) })
	set.Gauge("replicas", "The live replicas of this service, as this one knows them.", func() float64 { return float64(db.Replicas()) })
	writes := set.Durations("database_write_seconds", "From a write's submission to its commit.", 100*time.Microsecond, 5*time.Second).WithLabelValues()
	failures := set.Counter("database_write_failures_total", "Writes that the database could not take.").WithLabelValues()
	db.OnWrite(func(took time.Duration, err error) {
		if err == nil {
			writes.Observe(took.Seconds())
		} else if replica == nil || store.Unreachable(err) { // Replicas lose races with each other, which is no fault.
			failures.Inc()
		}
	})
	set.Gauge("audit_backlog", "Audit entries that wait to be chained (gateway) or delivered (approver).", func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		counts, err := db.Query(ctx, backlog, store.Value[int64])
		if err != nil {
			return math.NaN()
		}
		return float64(counts[0])
	})
}
