// Package approvals carries a host's question to the approver, and the ticket
// back. It decides nothing.
package approvals

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/rpc"
)

const (
	// patience rides out a restart of the approver, after which it counts as unreachable.
	patience = 2 * time.Second
	// lateExpiry is how long after its time a request may wait for the approver to say that it expired.
	lateExpiry = time.Minute
	// tidyEvery finds a request that a stalled approver saved after its withdrawal.
	tidyEvery  = 2 * time.Minute
	retryEvery = 100 * time.Millisecond
)

// Broker implements registry.Broker.
type Broker struct {
	approver pb.ApprovalServiceClient
	// permit says whether a run may still start under the settings as they are now, and adds them to its answer.
	permit func(*pb.RunRecord, *pb.Answer) error
	log    hclog.Logger
	untidy chan struct{}
}

// New returns a broker.
func New(conn grpc.ClientConnInterface, permit func(*pb.RunRecord, *pb.Answer) error, log hclog.Logger) *Broker {
	return &Broker{approver: pb.NewApprovalServiceClient(conn), permit: permit, log: log, untidy: make(chan struct{}, 1)}
}

// Resolve sees one question through. Ctx ends when the run does, and gateway at its shutdown.
func (b *Broker) Resolve(gateway, ctx context.Context, run *registry.Run, encoded []byte) {
	answer, resolution := b.ask(ctx, run, encoded)
	if gateway.Err() != nil {
		return
	}
	if ctx.Err() == nil {
		if err := b.permit(run.Record(), answer); err != nil {
			answer = refusal(err)
		}
		run.Answer(answer, resolution)
	}
	// The request may have been saved even though that was never confirmed.
	if resolution == nil && b.withdraw(gateway, run.ID) != nil {
		b.Untidy()
	}
}

// Untidy wakes Tidy.
func (b *Broker) Untidy() {
	select {
	case b.untidy <- struct{}{}:
	default:
	}
}

func refusal(err error) *pb.Answer {
	return &pb.Answer{Answer: &pb.Answer_Refusal{Refusal: rpc.ToFailure(err)}}
}

func (b *Broker) ask(ctx context.Context, run *registry.Run, encoded []byte) (*pb.Answer, *pb.Resolution) {
	saved := run.Record().Approval
	if saved == nil {
		var answer *pb.Answer
		if saved, answer = b.submit(ctx, run, encoded); answer != nil {
			return answer, nil
		}
	}
	// Even past its time, a request that was decided while the gateway was down gets that decision.
	ctx, cancel := context.WithTimeout(ctx, max(0, time.Until(saved.ExpiresAt.AsTime()))+lateExpiry)
	var relay sync.WaitGroup
	defer relay.Wait()
	defer cancel()
	relay.Go(func() { b.relayOwner(ctx, run, saved.Id) })
	for {
		response, err := b.approver.Await(ctx, &pb.AwaitRequest{Id: saved.Id}, grpc.WaitForReady(true))
		if err == nil {
			return &pb.Answer{Answer: &pb.Answer_Ticket{Ticket: response.Ticket}}, response.Resolution
		} else if status.Code(err) == codes.NotFound {
			return refusal(err), nil
		}
		if !pause.For(ctx, retryEvery) {
			// Not askFallback: for all we know, a person has denied it.
			return refusal(rpc.Denied("request %s expired while the approver could not be reached", saved.Id)), nil
		}
	}
}

// relayOwner has the approver record a decision made on the device. The host waits for that record before it acts.
func (b *Broker) relayOwner(ctx context.Context, run *registry.Run, id string) {
	request := &pb.RecordOwnerDecisionRequest{Id: id}
	select {
	case request.Resolution = <-run.OwnerDecision():
	case <-ctx.Done():
		return
	}
	for {
		if _, err := b.approver.RecordOwnerDecision(ctx, request, grpc.WaitForReady(true)); status.Code(err) != codes.Unavailable {
			if err != nil && ctx.Err() == nil {
				b.log.Warn("the approver did not take a device's decision", "id", id, "error", err)
			}
			return
		}
		if !pause.For(ctx, retryEvery) {
			return
		}
	}
}

// submit returns the saved request, or else the answer to give.
func (b *Broker) submit(ctx context.Context, run *registry.Run, encoded []byte) (*pb.SavedApproval, *pb.Answer) {
	record, subject := run.Record(), &pb.Subject{}
	if proto.Unmarshal(encoded, subject) != nil || subject.RunId != record.Id || subject.AgentId != record.AgentId ||
		subject.HostId != record.HostId || subject.Host != registry.HostLabel(record) {
		return nil, refusal(rpc.Denied("%s asked in another's name", run.Host.Name))
	}
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		response, err := b.approver.Submit(bounded, &pb.SubmitRequest{Subject: encoded, SessionKey: record.SessionKey, Requester: record.Requester}, grpc.WaitForReady(true))
		switch {
		case err == nil:
			saved := &pb.SavedApproval{
				Id: response.Id, Reason: approvalview.Reason(subject), ExpiresAt: timestamppb.New(time.Now().Add(response.ExpiresIn.AsDuration())),
			}
			if err := run.Saved(saved); err != nil {
				return nil, refusal(err)
			}
			return saved, nil
		case bounded.Err() != nil || status.Code(err) == codes.DeadlineExceeded:
			return nil, &pb.Answer{Answer: &pb.Answer_Unanswered{Unanswered: "the approver could not be reached (see `reins status`)"}}
		case !rpc.IsDisconnect(err):
			return nil, refusal(err)
		}
	}
}

func (b *Broker) withdraw(ctx context.Context, runID string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := b.approver.Withdraw(ctx, &pb.WithdrawRequest{RunId: runID})
	return err
}

// Tidy withdraws the requests that no run waits for any more, which a crash of
// either side can leave. It returns when ctx ends.
func (b *Broker) Tidy(ctx context.Context, runs *registry.Registry) {
	for {
		pending, err := b.approver.ListApprovals(ctx, &pb.ListApprovalsRequest{Brief: true}, grpc.WaitForReady(true))
		for _, approval := range pending.GetApprovals() {
			if id := approval.Subject.GetRunId(); !runs.MayAwaitApproval(id) {
				err = cmp.Or(err, b.withdraw(ctx, id))
			}
		}
		next := tidyEvery
		if err != nil {
			next = patience
		}
		select {
		case <-time.After(next):
		case <-b.untidy:
		case <-ctx.Done():
			return
		}
	}
}
