package queue

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const (
	maxReason       = 2000
	maxBriefCommand = 4096
	// staleView is how long a resolved request still claims its prefix, so that a
	// prefix typed from a list of a moment ago can't land on another request.
	staleView = 5 * time.Minute
)

func brief(approval *pb.Approval) *pb.Approval {
	approval = withoutData(approval)
	subject := approval.Subject
	subject.Command, subject.Bindings, subject.Offers = subject.Command[:min(len(subject.Command), maxBriefCommand)], nil, nil
	subject.Judgement = &pb.Judgement{Verdict: subject.Judgement.GetVerdict(), Reason: subject.Judgement.GetReason()}
	return approval
}

// oldestFirst returns the pending requests. The caller holds the lock.
func (q *Queue) oldestFirst() []*request {
	return slices.SortedFunc(maps.Values(q.pending), func(a, b *request) int {
		return a.approval.CreatedAt.AsTime().Compare(b.approval.CreatedAt.AsTime())
	})
}

// ListApprovals returns pending requests.
func (q *Queue) ListApprovals(ctx context.Context, list *pb.ListApprovalsRequest) (*pb.ListApprovalsResponse, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chosen := q.oldestFirst()
	if list.Id != "" {
		one, err := q.find(ctx, list.Id)
		if err != nil {
			return nil, err
		}
		chosen = []*request{one}
	}
	response := &pb.ListApprovalsResponse{}
	for _, waiting := range chosen {
		approval := waiting.approval
		if list.Brief {
			approval = brief(approval)
		}
		response.Approvals = append(response.Approvals, approval)
	}
	return response, nil
}

// find returns the one pending request whose id starts with prefix. The caller holds the lock.
func (q *Queue) find(ctx context.Context, prefix string) (*request, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	var rows []row
	if prefix != "" && strings.Trim(prefix, "abcdefghijklmnopqrstuvwxyz234567") == "" {
		var err error
		if rows, err = q.table.byPrefix(ctx, prefix); err != nil {
			return nil, err
		}
	}
	if len(rows) == 0 {
		return nil, status.Errorf(codes.NotFound, "there is no request %.20q: see `reins approvals list`", prefix)
	}
	first := rows[0].approval
	if len(rows) > 1 {
		if other := rows[1].approval; other.Resolution == nil || time.Since(other.Resolution.DecidedAt.AsTime()) < staleView {
			return nil, rpc.Invalid("%q could be %s or %s: give more of the id", prefix, first.Id, other.Id)
		}
	}
	if first.Resolution != nil {
		return nil, rpc.Conflict("request %s is no longer pending: it %s", first.Id, approvalview.Outcome(first.Resolution))
	} else if time.Now().After(first.ExpiresAt.AsTime()) {
		return nil, rpc.Conflict("request %s has expired", first.Id)
	}
	return q.pending[first.Id], nil
}

// Decide resolves a request in the name of the caller.
func (q *Queue) Decide(ctx context.Context, decide *pb.DecideRequest) (*pb.DecideResponse, error) {
	asked := decide.Resolution
	resolution := &pb.Resolution{
		Decision: asked.GetDecision(), Reason: asked.GetReason(), Scope: asked.GetScope(), Duration: asked.GetDuration(),
		DecidedBy: identity.CallerFrom(ctx).ID.Name,
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, err := q.find(ctx, decide.Id)
	if err == nil {
		err = checkResolution(resolution, waiting.approval.Subject)
	}
	if err != nil {
		return nil, err
	}
	resolved, err := q.resolve(waiting, resolution)
	return &pb.DecideResponse{Approval: resolved}, err
}

// checkResolution also fills in the default scope.
func checkResolution(resolution *pb.Resolution, subject *pb.Subject) error {
	always := resolution.Decision == pb.Decision_DECISION_ALLOW_ALWAYS
	switch {
	case !always && resolution.Decision != pb.Decision_DECISION_ALLOW_ONCE && resolution.Decision != pb.Decision_DECISION_DENY:
		return rpc.Invalid("the decision must be allow-once, allow-always or deny")
	case len(resolution.Reason) > maxReason:
		return rpc.Invalid("the reason is longer than %d bytes", maxReason)
	case !always && (resolution.Scope != pb.Scope_SCOPE_UNSPECIFIED || resolution.Duration != nil):
		return rpc.Invalid("a scope and a duration go only with allow-always")
	case resolution.Duration != nil && resolution.Duration.AsDuration() <= 0:
		return rpc.Invalid("the duration must be above zero")
	case !always:
		return nil
	}
	resolution.Scope = max(resolution.Scope, pb.Scope_SCOPE_EXACT)
	_, err := approvalview.OfferFor(subject, resolution.Scope)
	return err
}

// WatchApprovals streams requests in brief.
func (q *Queue) WatchApprovals(_ *pb.WatchApprovalsRequest, stream pb.ApprovalService_WatchApprovalsServer) error {
	outbox := rpc.NewOutbox[pb.WatchApprovalsResponse]()
	q.mu.Lock()
	for _, waiting := range q.oldestFirst() {
		outbox.Post(&pb.WatchApprovalsResponse{Approval: brief(waiting.approval)})
	}
	q.watchers[outbox] = struct{}{}
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.watchers, outbox)
	}()
	return outbox.Deliver(stream.Context(), stream.Send)
}

// announce tells the watchers. The caller holds the lock.
func (q *Queue) announce(approval *pb.Approval) {
	event := &pb.WatchApprovalsResponse{Approval: brief(approval)}
	for watcher := range q.watchers {
		watcher.Post(event)
	}
}
