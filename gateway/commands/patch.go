package commands

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/reins/reins/gateway/routing"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// ApplyPatch has the conversation's host apply a patch.
func (s *Service) ApplyPatch(ctx context.Context, request *pb.ApplyPatchRequest) (*pb.ApplyPatchResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	envelope := request.Envelope
	sessionKey, err := c.conversation(envelope.GetSessionKey())
	if err := cmp.Or(err, checkEnvelope(c, envelope), c.mayUse(PatchTool), c.checkRestriction()); err != nil {
		return nil, err
	}
	if limit := c.settings.Limits.InputBytes; len(request.Input) > limit {
		return nil, rpc.TooLarge("the patch", "inputBytes", limit)
	} else if request.Input == "" {
		return nil, rpc.Invalid("input is required: a patch from *** Begin Patch to *** End Patch")
	}
	route, err := routing.Decide(c.agent, routing.Request{SessionKey: sessionKey})
	if err != nil {
		return nil, err
	}
	link, err := s.link(ctx, route)
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q", c.AgentID, cmp.Or(retryKey(envelope), rand.Text())))
	call := &pb.Call{Operation: &pb.Call_Patch{Patch: &pb.Patch{
		Id: id[:], Incarnation: link.Incarnation, AgentId: c.AgentID, Workspace: c.agent.Workspace,
		Launch: &pb.Launch{Dir: envelope.GetLaunch().GetDir()}, WorkspaceOnly: c.agent.ApplyPatch.WorkspaceOnly, Input: request.Input,
	}}}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reply *pb.Reply
	if len(request.Input) >= controlChunk {
		reply, err = link.Host.NewLane(ctx).Call(call)
	} else {
		reply, err = link.Host.Call(ctx, call)
	}
	return &pb.ApplyPatchResponse{Summary: reply.GetPatch()}, err
}
