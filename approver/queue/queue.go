// Package queue holds the requests for approval. Each is saved before anyone
// hears of it, and gets exactly one resolution, with a signed ticket. The
// package knows nothing about how requests reach people.
package queue

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/approver/trail"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/traceparent"
)

const (
	idLength = 8
	// ticketLifetime lets a decision outlast a restart of the gateway, but not wait for ever.
	ticketLifetime = 30 * time.Minute
)

// Config is what a Queue depends on.
type Config struct {
	DB       *store.DB
	Key      ed25519.PrivateKey
	Settings func() *config.Config
	Trail    *trail.Trail
	Log      hclog.Logger
	// Resolved, if set, hears of each resolution. It must not use the queue.
	Resolved func(*pb.Approval)
}

// Queue implements ApprovalService.
type Queue struct {
	Config
	table table
	// submitted wakes Run.
	submitted chan struct{}

	// mu is held across each write, so that the first decision wins and events keep their order.
	mu       sync.Mutex
	pending  map[string]*request
	watchers map[*rpc.Outbox[pb.Approval]]struct{}
}

type request struct {
	approval *pb.Approval
	// resolved is closed once the resolution is stored.
	resolved chan struct{}
	// trace is for the log, and is not stored.
	trace traceparent.Value
}

// Open takes up the requests that were pending when the last approver stopped.
func Open(ctx context.Context, config Config) (*Queue, error) {
	q := &Queue{
		Config: config, table: table{config.DB}, submitted: make(chan struct{}, 1),
		pending: map[string]*request{}, watchers: map[*rpc.Outbox[pb.Approval]]struct{}{},
	}
	rows, err := q.table.pending(ctx)
	for _, row := range rows {
		q.pending[row.approval.Id] = &request{approval: row.approval, resolved: make(chan struct{})}
	}
	return q, err
}

// Submit saves a request and announces it.
func (q *Queue) Submit(ctx context.Context, submitted *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	subject, digest := &pb.Subject{}, ticket.Digest(submitted.Subject)
	// What this version can't show, nobody can approve.
	if err := proto.Unmarshal(submitted.Subject, subject); err != nil || subject.RunId == "" || len(subject.ProtoReflect().GetUnknown()) > 0 {
		return nil, rpc.Invalid("the approver can't read this request: run the same version as the host")
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	earlier, err := q.table.byRun(ctx, subject.RunId)
	switch {
	case err != nil:
		return nil, err
	case len(earlier) > 0 && !bytes.Equal(earlier[0].approval.Digest, digest):
		return nil, rpc.Conflict("run %s has already asked for something else", subject.RunId)
	case len(earlier) > 0:
		return receipt(earlier[0].approval), nil
	}
	settings, now, waiting := q.Settings(), time.Now(), 0
	for _, other := range q.pending {
		if other.approval.Subject.AgentId == subject.AgentId {
			waiting++
		}
	}
	if waiting >= settings.Limits.PendingPerAgent {
		return nil, status.Errorf(codes.ResourceExhausted, "agent %q has %d approvals pending (limits.pendingPerAgent): wait for a decision or kill one", subject.AgentId, waiting)
	}
	approval := &pb.Approval{
		Id: strings.ToLower(rand.Text()[:idLength]), Subject: subject, Digest: digest, SessionKey: submitted.SessionKey, Requester: submitted.Requester,
		CreatedAt: timestamppb.New(now), ExpiresAt: timestamppb.New(now.Add(settings.Approver.Expiry)),
	}
	assign(approval, settings.Agent(subject.AgentId).Exec.Deciders)
	if err := q.table.insert(approval); err != nil {
		return nil, err
	}
	q.pending[approval.Id] = &request{approval, make(chan struct{}), traceparent.Received(ctx)}
	q.announce(approval)
	select {
	case q.submitted <- struct{}{}:
	default:
	}
	return receipt(approval), nil
}

func receipt(approval *pb.Approval) *pb.SubmitResponse {
	return &pb.SubmitResponse{Id: approval.Id, ExpiresIn: durationpb.New(time.Until(approval.ExpiresAt.AsTime()))}
}

// Await returns a request's ticket once there is one.
func (q *Queue) Await(ctx context.Context, await *pb.AwaitRequest) (*pb.AwaitResponse, error) {
	q.mu.Lock()
	waiting := q.pending[await.Id]
	q.mu.Unlock()
	if waiting != nil {
		select {
		case <-waiting.resolved:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	rows, err := q.table.byID(ctx, await.Id)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, status.Errorf(codes.NotFound, "the approver no longer has the request %.20q", await.Id)
	}
	return &pb.AwaitResponse{Ticket: rows[0].ticket, Resolution: rows[0].approval.Resolution}, nil
}

// Withdraw closes a run's request, if it has one pending.
func (q *Queue) Withdraw(_ context.Context, withdraw *pb.WithdrawRequest) (*pb.WithdrawResponse, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, waiting := range q.pending {
		if waiting.approval.Subject.RunId == withdraw.RunId {
			_, err := q.resolve(waiting, &pb.Resolution{Decision: pb.Decision_DECISION_WITHDRAWN}, nil)
			return &pb.WithdrawResponse{}, err
		}
	}
	return &pb.WithdrawResponse{}, nil
}

// resolve stores a pending request's end, and only then tells anyone. The caller holds the lock.
func (q *Queue) resolve(waiting *request, resolution *pb.Resolution, by *pb.Actor) (*pb.Approval, error) {
	asked, now := waiting.approval, time.Now()
	resolution.DecidedAt = timestamppb.New(now)
	signed, err := ticket.Sign(q.Key, &pb.Ticket_Claims{
		ApprovalId: asked.Id, RunId: asked.Subject.RunId, HostId: asked.Subject.HostId, Nonce: asked.Subject.Nonce,
		Digest: asked.Digest, Resolution: resolution, ValidFor: durationpb.New(max(0, now.Sub(asked.CreatedAt.AsTime())) + ticketLifetime),
	})
	if err != nil {
		return nil, err
	}
	if signed.Grant, err = grant.Sign(q.Key, asked, resolution); err != nil {
		return nil, err
	}
	resolved := withoutData(asked)
	if resolved.Resolution, resolved.WithReviewer = resolution, false; len(resolution.Votes) > 0 {
		resolved.Votes = resolution.Votes
	}
	if err := q.table.resolve(resolved, signed, append(countDenials(resolved), q.Trail.Decided(asked, resolution, by))...); err != nil {
		return nil, err
	}
	delete(q.pending, asked.Id)
	close(waiting.resolved)
	q.announce(resolved)
	q.Log.Info("resolved", waiting.trace.LogFields(asked.Subject.RunId, "id", asked.Id, "decision", resolution.Decision.String(), "by", resolution.DecidedBy)...)
	if q.Resolved != nil {
		q.Resolved(resolved)
	}
	if !proto.Equal(resolved.Subject, asked.Subject) {
		q.DB.Scrub()
	}
	return resolved, nil
}

// withoutData returns a copy without what may be secret: env values, input and files' content.
func withoutData(approval *pb.Approval) *pb.Approval {
	approval = proto.CloneOf(approval)
	subject := approval.Subject
	subject.Input = nil
	// What the command repeats is still needed to mask it.
	subject.Secrets = slices.DeleteFunc(subject.Secrets, func(value []byte) bool { return !bytes.Contains(subject.Command, value) })
	for name := range subject.Env {
		subject.Env[name] = ""
	}
	for _, binding := range subject.Bindings {
		binding.Preview = ""
	}
	return approval
}

// Run expires requests and old records until ctx ends.
func (q *Queue) Run(ctx context.Context) {
	for failing := false; ; {
		next, err := q.expire()
		if err == nil {
			err = q.table.prune(time.Now().Add(-q.Settings().Limits.RecordRetention))
		}
		if err != nil && !failing {
			q.Log.Error("could not expire requests, retrying", "error", err)
		}
		if failing = err != nil; failing {
			next = time.Second
		}
		select {
		case <-time.After(next):
		case <-q.submitted:
		case <-ctx.Done():
			return
		}
	}
}

// expire returns when to look again: within a minute, since a timer stands still while a laptop sleeps.
func (q *Queue) expire() (time.Duration, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := time.Minute
	for _, waiting := range q.pending {
		if left := time.Until(waiting.approval.ExpiresAt.AsTime()); left > 0 {
			next = min(next, left)
		} else if _, err := q.resolve(waiting, &pb.Resolution{Decision: pb.Decision_DECISION_EXPIRED}, nil); err != nil {
			return 0, err
		}
	}
	return next, nil
}
