package registry

import (
	"context"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/traceparent"
)

// Broker gets an answer for a run that needs approval, and gives it to Run.Answer.
type Broker interface {
	// Resolve returns soon after waiting ends, which it does with the run or the gateway.
	Resolve(gateway, waiting context.Context, run *Run, subject []byte)
	// Untidy says that a run has ended whose request, if it has one, no Resolve will withdraw.
	Untidy()
}

// question is a starting run's wait for approval, in this gateway's process.
type question struct {
	end context.CancelFunc
	// closed is closed when the broker has done.
	closed chan struct{}
	answer *pb.Answer
	// owner holds what a device's owner has answered, until the broker takes it.
	owner chan *pb.Resolution
}

// Asking implements hosts.Observer.
func (g *Registry) Asking(link *hosts.Link, asking *pb.Asking) error {
	r, err := g.reported(link, asking.RunId, false)
	if r == nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.state != starting:
	case asking.OwnerDecision != nil:
		if r.question != nil && len(r.question.owner) == 0 {
			r.question.owner <- asking.OwnerDecision
		}
	case r.question == nil:
		waiting, end := context.WithCancel(spanOf(r.record, traceparent.Approval).Into(g.ctx))
		asked := &question{end: end, closed: make(chan struct{}), owner: make(chan *pb.Resolution, 1)}
		r.question, r.start = asked, nil
		r.noteVerdict()
		r.learn(asking.Subject)
		g.spawn(func() {
			defer close(asked.closed)
			defer end()
			g.broker.Resolve(g.ctx, waiting, r, asking.Subject)
		})
	case r.question.answer != nil:
		// The host repeats its question on a new link, so the answer was lost.
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Answer{Answer: r.question.answer}})
	}
	return nil
}

// OwnerDecision delivers what was answered on the device. It is for the broker.
func (r *Run) OwnerDecision() <-chan *pb.Resolution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.question.owner
}

// Saved notes that the approver holds the run's request.
func (r *Run) Saved(approval *pb.SavedApproval) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != starting {
		return nil
	}
	approval.Reason = r.secrets.Mask(approval.Reason)
	entry := r.entry(pb.AuditKind_AUDIT_KIND_APPROVAL_REQUESTED, r.record)
	entry.ApprovalId, entry.Time = approval.Id, r.record.CreatedAt
	if err := r.store(func(record *pb.RunRecord) { record.Approval = approval }, insertEvent(r.record, requested), r.registry.audit.Entry(entry)); err != nil {
		return err
	}
	reach(r.settled)
	r.registry.announceEvents(conversationOf(r.record))
	return nil
}

// Answer passes an answer to the host, now or when it next asks. Resolution is nil unless the approver gave one.
func (r *Run) Answer(answer *pb.Answer, resolution *pb.Resolution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != starting {
		return
	}
	answer.RunId, r.question.answer = r.ID, answer
	if link := r.Host.Link(); link != nil {
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Answer{Answer: answer}})
	}
	if resolution == nil || r.record.Approval.GetResolution() != nil {
		return
	}
	resolution.Reason = r.secrets.Mask(resolution.Reason)
	if err := r.store(func(record *pb.RunRecord) { record.Approval.Resolution = resolution }, insertEvent(r.record, resolved)); err != nil {
		r.logError("could not store a resolution", err)
	}
	r.registry.announceEvents(conversationOf(r.record))
}

// closeApproval gives the request of an ending run a resolution if it has none, and returns that event.
func closeApproval(record *pb.RunRecord) []store.Statement {
	if record.Approval == nil || record.Approval.Resolution != nil {
		return nil
	}
	record.Approval.Resolution = &pb.Resolution{Decision: pb.Decision_DECISION_WITHDRAWN, DecidedAt: record.EndedAt}
	return []store.Statement{insertEvent(record, resolved)}
}

// Withdrawn is closed once an ended run's request, if any, is no longer offered to anyone.
func (r *Run) Withdrawn() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.question == nil {
		return r.done
	}
	return r.question.closed
}

// MayAwaitApproval reports whether a run could still use a decision.
func (g *Registry) MayAwaitApproval(id string) bool {
	r, err := g.look(g.ctx, id)
	if r == nil {
		return err != nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state == starting && (r.question == nil || r.question.answer == nil)
}
