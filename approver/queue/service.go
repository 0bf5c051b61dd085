package queue

import (
	"cmp"
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

// ListApprovals implements ApprovalService.
func (q *Queue) ListApprovals(ctx context.Context, list *pb.ListApprovalsRequest) (*pb.ListApprovalsResponse, error) {
	response := &pb.ListApprovalsResponse{}
	if list.Id == "" {
		response.Approvals = q.Pending()
	} else {
		q.mu.Lock()
		defer q.mu.Unlock()
		one, err := q.find(ctx, list.Id)
		if err != nil {
			return nil, err
		}
		response.Approvals = []*pb.Approval{one.approval}
	}
	if list.Brief {
		for i, approval := range response.Approvals {
			response.Approvals[i] = Brief(approval)
		}
	}
	return response, nil
}

// Decide implements ApprovalService.
func (q *Queue) Decide(ctx context.Context, decide *pb.DecideRequest) (*pb.DecideResponse, error) {
	name := identity.CallerFrom(ctx).ID.Name
	approval, err := q.DecideAs(ctx, Person{Name: name, Surface: CLI, Local: name == identity.Local}, decide.Id, decide.Resolution)
	return &pb.DecideResponse{Approval: approval}, err
}

// RecordOwnerDecision implements ApprovalService. A gateway can resolve only a device's requests this way, for which no ticket starts anything.
func (q *Queue) RecordOwnerDecision(ctx context.Context, decided *pb.RecordOwnerDecisionRequest) (*pb.RecordOwnerDecisionResponse, error) {
	approval, err := q.Get(ctx, decided.Id)
	if err != nil {
		return nil, err
	} else if !approval.Subject.DeviceOnly {
		return nil, rpc.Denied("request %s is not for a device to answer", approval.Id)
	}
	owner := Person{Name: runview.OneLine(cmp.Or(decided.Resolution.GetDecidedBy(), "the owner"), 64) + " on " + approval.Subject.Host, Surface: Device}
	_, err = q.DecideAs(ctx, owner, approval.Id, decided.Resolution)
	return &pb.RecordOwnerDecisionResponse{}, err
}

// WatchApprovals implements ApprovalService.
func (q *Queue) WatchApprovals(_ *pb.WatchApprovalsRequest, stream pb.ApprovalService_WatchApprovalsServer) error {
	return q.Watch(stream.Context(), func(approval *pb.Approval) error {
		return stream.Send(&pb.WatchApprovalsResponse{Approval: approval})
	})
}
