package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
)

// Approver is a connection to the approver, as someone who decides.
type Approver struct {
	pb.ApprovalServiceClient
	*connection
}

// LocalApprover connects to this machine's approver, and starts the services if they are not running.
func LocalApprover(ctx context.Context, options Options) (*Approver, error) {
	dir, err := options.dir()
	if err != nil {
		return nil, err
	}
	if address := daemon.Approver.Elsewhere(); address != "" {
		return nil, fmt.Errorf("the approver runs elsewhere (%s), and only it has the keys to decide: run this there", address)
	}
	credential := identity.LocalFiles(dir.Approver(), identity.Decider)
	credential.Roots = identity.LocalFiles(dir.Identity(), identity.Approver).Roots
	c, err := options.connect(ctx, dir, daemon.Approver, credential.ClientTLS(identity.Approver))
	if err != nil {
		return nil, err
	}
	return &Approver{pb.NewApprovalServiceClient(c.conn), c}, nil
}

// Get returns the whole of the pending request whose id starts with a prefix.
func (a *Approver) Get(ctx context.Context, prefix string) (*pb.Approval, error) {
	if prefix == "" {
		return nil, errors.New("give a request's id")
	}
	response, err := a.ListApprovals(ctx, &pb.ListApprovalsRequest{Id: prefix})
	if err != nil {
		return nil, err
	}
	return response.Approvals[0], nil
}

// Answer decides a request, and returns it as it is then. It stays pending if it needs another approver.
func (a *Approver) Answer(ctx context.Context, prefix string, resolution *pb.Resolution) (*pb.Approval, error) {
	response, err := a.Decide(ctx, &pb.DecideRequest{Id: prefix, Resolution: resolution})
	return response.GetApproval(), err
}

// IsSettled reports whether an error of Get means that the request is resolved or unknown. After
// any other, it may still be pending.
func IsSettled(err error) bool {
	code := status.Code(err)
	return code == codes.FailedPrecondition || code == codes.NotFound
}

// Watch passes on each request once it waits for a person, in brief, and each resolution. It rides out a restart of the approver.
func (a *Approver) Watch(ctx context.Context, handle func(*pb.Approval)) error {
	pending := map[string]bool{}
	_, err := a.Persist(ctx, func() (struct{}, error) {
		stream, err := a.WatchApprovals(ctx, &pb.WatchApprovalsRequest{})
		for err == nil {
			var event *pb.WatchApprovalsResponse
			if event, err = stream.Recv(); err != nil {
				break
			}
			if approval := event.Approval; approval.Resolution != nil {
				delete(pending, approval.Id)
				handle(approval)
			} else if !pending[approval.Id] && !approval.WithReviewer {
				pending[approval.Id] = true
				handle(approval)
			}
		}
		return struct{}{}, err
	})
	return err
}
