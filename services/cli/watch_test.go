package cli

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

// flakyApprover has every request but those for which it has a failure.
type flakyApprover struct {
	pb.ApprovalServiceClient
	failures map[string]codes.Code
}

func (f flakyApprover) ListApprovals(_ context.Context, list *pb.ListApprovalsRequest, _ ...grpc.CallOption) (*pb.ListApprovalsResponse, error) {
	return &pb.ListApprovalsResponse{Approvals: []*pb.Approval{{Id: list.Id, Subject: &pb.Subject{}}}}, status.Error(f.failures[list.Id], "failed")
}

func TestWatchKeepsARequestThatItCouldNotFetch(t *testing.T) {
	failures := map[string]codes.Code{"resolved": codes.FailedPrecondition, "unknown": codes.NotFound, "flaky": codes.Unavailable}
	w := &watcher{
		approver: &client.Approver{ApprovalServiceClient: flakyApprover{failures: failures}},
		lines:    make(chan typedLine), waiting: []string{"resolved", "flaky", "unknown", "fine"},
	}
	if w.advance(t.Context()); w.current.GetId() != "fine" || !slices.Equal(w.waiting, []string{"flaky"}) || w.refetch == nil {
		t.Fatalf("shows %q, and %q wait", w.current.GetId(), w.waiting)
	}
	w.current = nil
	delete(failures, "flaky")
	if w.advance(t.Context()); w.current.GetId() != "flaky" || len(w.waiting) > 0 || w.refetch != nil {
		t.Errorf("shows %q, and %q wait", w.current.GetId(), w.waiting)
	}
}
