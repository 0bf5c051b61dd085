package approver

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reins/reins/approver/chat"
	"github.com/reins/reins/approver/queue"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/servermetrics"
	"github.com/reins/reins/services/store"
)

// exposeReplica adds the metrics that a standby has too.
func exposeReplica(set *metrics.Set, active *atomic.Bool, file *config.File[*config.Config], files identity.Files, console config.Console) {
	if set == nil {
		return
	}
	set.Gauge("approver_active", "1 for the replica that decides.", func() float64 { return metrics.Bool(active.Load()) })
	set.Files(map[string]func() error{config.FileName: file.Problem})
	set.Certificates(map[string]string{"ca": files.Roots, "grpc": files.Cert, "decider-ca": files.DeciderRoots, "http": console.TLS.CertFile})
}

// exposeActive adds the rest, before the queue is in use.
func exposeActive(set *metrics.Set, requests *queue.Queue, chats *chat.Hub) {
	if set == nil {
		return
	}
	servermetrics.Database(set, requests.DB, store.SQL(`SELECT COUNT(*) FROM trail`))
	set.Gauge("approvals_pending", "Requests that wait for a decision.", func() float64 { return float64(len(requests.Pending())) })
	set.Gauge("approval_oldest_seconds", "The age of the oldest pending request, or 0.", func() float64 {
		if pending := requests.Pending(); len(pending) > 0 {
			return time.Since(pending[0].CreatedAt.AsTime()).Seconds()
		}
		return 0
	})
	decisions := set.Counter("approval_decisions_total", "Requests that were resolved.", "decision")
	for decision := pb.Decision_DECISION_ALLOW_ONCE; decision <= pb.Decision_DECISION_WITHDRAWN; decision++ {
		decisions.WithLabelValues(metrics.Word(decision, "DECISION_"))
	}
	waits := set.Durations("approval_wait_seconds", "From a request to its being allowed or denied.", time.Second, 30*time.Minute).WithLabelValues()
	requests.Resolved = func(approval *pb.Approval) {
		decision := approval.Resolution.Decision
		if decisions.WithLabelValues(metrics.Word(decision, "DECISION_")).Inc(); decision != pb.Decision_DECISION_EXPIRED && decision != pb.Decision_DECISION_WITHDRAWN {
			waits.Observe(time.Since(approval.CreatedAt.AsTime()).Seconds())
		}
	}
	set.Total("chat_delivery_failures_total", "Failed attempts to post or update a chat message.", chats.Failures.Load)
	set.Gauge("chat_problems", "The problems with chat services that `reins status` lists.", func() float64 {
		status, _ := chats.ChatStatus(context.Background(), nil)
		return float64(len(status.GetProblems()))
	})
}
