package commands

import (
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// ApplyPatch has the conversation's host apply a patch. It is a run like any
// other, and so is recorded, applied once for each key, and can wait for approval.
func (s *Service) ApplyPatch(ctx context.Context, patch *pb.ApplyPatchRequest) (*pb.ApplyPatchResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	if limit := c.settings.Limits.InputBytes; len(patch.Input) > limit {
		return nil, rpc.TooLarge("the patch", "inputBytes", limit)
	} else if patch.Input == "" {
		return nil, rpc.Invalid("input is required: a patch from *** Begin Patch to *** End Patch")
	} else if err := checkEnvelope(c, patch.Envelope); err != nil {
		return nil, err
	}
	run, err := s.run(ctx, c, &pb.ExecRequest{Envelope: patch.Envelope}, []byte(patch.Input), door{patch: true})
	return &pb.ApplyPatchResponse{Run: run}, err
}
