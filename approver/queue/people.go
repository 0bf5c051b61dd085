package queue

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const (
	maxBriefCommand = 4096
	// staleView is how long a resolved request still claims its prefix, so that a
	// prefix typed from a list of a moment ago can't land on another request.
	staleView = 5 * time.Minute
)

// Brief returns a copy without env values, input, files, offers, segments and the end of a long command.
func Brief(approval *pb.Approval) *pb.Approval {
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

// Pending returns the pending requests, whole and oldest first. No request that a Queue returns may be changed.
func (q *Queue) Pending() []*pb.Approval {
	q.mu.Lock()
	defer q.mu.Unlock()
	var approvals []*pb.Approval
	for _, waiting := range q.oldestFirst() {
		approvals = append(approvals, waiting.approval)
	}
	return approvals
}

// Get returns the whole request whose id starts with prefix. A resolved one has no env values, input or previews.
func (q *Queue) Get(ctx context.Context, prefix string) (*pb.Approval, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lookUp(ctx, prefix)
}

// lookUp returns the one request whose id starts with prefix. The caller holds the lock.
func (q *Queue) lookUp(ctx context.Context, prefix string) (*pb.Approval, error) {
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
	return first, nil
}

// find returns the one pending request whose id starts with prefix. The caller holds the lock.
func (q *Queue) find(ctx context.Context, prefix string) (*request, error) {
	first, err := q.lookUp(ctx, prefix)
	if err != nil {
		return nil, err
	}
	if first.Resolution != nil {
		return nil, rpc.Conflict("request %s is no longer pending: it %s", first.Id, approvalview.Outcome(first.Resolution))
	} else if time.Now().After(first.ExpiresAt.AsTime()) {
		return nil, rpc.Conflict("request %s has expired", first.Id)
	}
	return q.pending[first.Id], nil
}

// DecideAs gives a person's answer to the pending request whose id starts with prefix, and returns the request
// as it is then. That has no resolution while it needs another approver. Errors are gRPC statuses, worded for the person.
func (q *Queue) DecideAs(ctx context.Context, person Person, prefix string, asked *pb.Resolution) (*pb.Approval, error) {
	person = person.KnownTo(q.Settings())
	resolution := &pb.Resolution{
		Decision: asked.GetDecision(), Reason: rpc.Text(asked.GetReason()), Scope: asked.GetScope(), Duration: asked.GetDuration(),
		DecidedBy: rpc.Text(person.Name), Surface: person.Surface,
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, err := q.find(ctx, prefix)
	if err == nil {
		err = approvalview.CheckAnswer(resolution, waiting.approval.Subject)
	}
	if err != nil {
		return nil, err
	}
	if resolution.Decision == pb.Decision_DECISION_DENY {
		return q.resolve(waiting, resolution, person.actor())
	} else if err := person.MayAllow(waiting.approval); err != nil {
		q.Trail.Refused(person.actor(), waiting.approval.Id, status.Convert(err).Message())
		return nil, err
	}
	vote := &pb.Vote{Name: resolution.DecidedBy, Surface: person.Surface, Identities: person.identities(), At: timestamppb.Now()}
	resolution.Votes = append(slices.Clone(waiting.approval.Votes), vote)
	if len(resolution.Votes) >= approvalview.Needed(waiting.approval.Subject) {
		return q.resolve(waiting, resolution, person.actor())
	}
	voted := proto.CloneOf(waiting.approval)
	voted.Votes, resolution.DecidedAt = resolution.Votes, vote.At
	if err := q.change(waiting, voted, q.Trail.Noted(voted, resolution, person.actor())); err != nil {
		return nil, err
	}
	return voted, nil
}

// change stores a request that stays pending, and only then tells anyone. The caller holds the lock.
func (q *Queue) change(waiting *request, changed *pb.Approval, entry store.Statement) error {
	if err := q.table.update(changed, entry); err != nil {
		return err
	}
	waiting.approval = changed
	q.announce(changed)
	return nil
}

// Watch passes on, in brief and in order, each pending request and then each new one, each change of one (a vote,
// the reviewer's note) and each resolution. It returns when ctx ends or handle fails. A slow handle delays nobody else, and may call the Queue.
func (q *Queue) Watch(ctx context.Context, handle func(*pb.Approval) error) error {
	outbox := rpc.NewOutbox[pb.Approval]()
	q.mu.Lock()
	for _, waiting := range q.oldestFirst() {
		outbox.Post(Brief(waiting.approval))
	}
	q.watchers[outbox] = struct{}{}
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.watchers, outbox)
	}()
	return outbox.Deliver(ctx, handle)
}

// announce tells the watchers. The caller holds the lock.
func (q *Queue) announce(approval *pb.Approval) {
	event := Brief(approval)
	for watcher := range q.watchers {
		watcher.Post(event)
	}
}
