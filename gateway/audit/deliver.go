package audit

import (
	"context"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// sourcePatience is how long a reader waits for the approver or a node.
const sourcePatience = 3 * time.Second

// DeliverEntries takes the approver's entries. Of two deliveries of one entry at the same moment, one fails on its receipt and is repeated.
func (l *Log) DeliverEntries(ctx context.Context, request *pb.DeliverEntriesRequest) (*pb.DeliverEntriesResponse, error) {
	var writes []store.Statement
	now := time.Now()
	for _, item := range request.Items {
		if item.Id == "" || item.Entry == nil {
			return nil, rpc.Invalid("each item needs an id and an entry")
		} else if kind := item.Entry.Kind; kind < 0 || kind > math.MaxInt16 || kind == pb.AuditKind_AUDIT_KIND_LOG_PRUNED || kind == pb.AuditKind_AUDIT_KIND_LOG_DAMAGED {
			return nil, rpc.Invalid("the approver makes no entry of the kind %v", kind)
		}
		known, err := l.db.Query(ctx, store.SQL(`SELECT id FROM audit_receipts WHERE id = $1`, item.Id), store.Value[string])
		if err != nil {
			return nil, err
		} else if len(known) > 0 {
			continue
		}
		if id := item.Entry.RunId; id != "" {
			item.Entry.Command = auditentry.Clip(l.CommandOf(ctx, id), auditentry.MaxText)
		}
		// A clock that runs ahead must not hold up retention.
		if item.Entry.Time.AsTime().After(now) {
			item.Entry.Time = timestamppb.New(now)
		}
		writes = append(writes, store.SQL(`INSERT INTO audit_receipts (id, at) VALUES ($1, $2)`, item.Id, now.UnixMilli()), l.Entry(item.Entry))
	}
	if len(writes) > 0 {
		if _, err := l.db.WriteSynced(writes...); err != nil {
			return nil, rpc.Unavailable("the gateway could not write to its audit log: %v", err)
		}
	}
	return &pb.DeliverEntriesResponse{}, nil
}

// FromApprover is a source for BeforeReading. An approver that is down delivers when it is back.
func FromApprover(approver grpc.ClientConnInterface) func(context.Context) {
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, sourcePatience)
		defer cancel()
		_, _ = pb.NewTrailServiceClient(approver).FlushTrail(ctx, &pb.FlushTrailRequest{})
	}
}
