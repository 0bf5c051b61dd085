package commands

import (
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
)

// receipt is a caller's word that it has a run's output up to an offset. It comes by a call
// of its own, since on the stream it could be stuck behind stdin that the command can't read yet.
type receipt struct {
	runID  string
	offset int64
}

func (s *Service) awaitReceipt(ctx context.Context, out *sender, wanted receipt) error {
	given := make(chan struct{})
	s.receipts.Store(wanted, given)
	defer s.receipts.CompareAndDelete(wanted, given)
	request := &pb.ConfirmOutputRequest{RunId: wanted.runID, Offset: wanted.offset}
	if err := out.send(&pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_ReceiptWanted{ReceiptWanted: request}}); err != nil {
		return err
	}
	select {
	case <-given:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ConfirmOutput lets the stream that waits for it go on. That may have ended meanwhile.
func (s *Service) ConfirmOutput(ctx context.Context, request *pb.ConfirmOutputRequest) (*pb.ConfirmOutputResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	run, err := s.find(ctx, c, request.RunId)
	if err != nil {
		return nil, err
	}
	if given, wanted := s.receipts.LoadAndDelete(receipt{run.ID, request.Offset}); wanted {
		close(given.(chan struct{}))
	}
	return &pb.ConfirmOutputResponse{}, nil
}
