package commands

import (
	"cmp"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/transfer"
)

// checkTransfer refuses a copy that is malformed, or that comes with the makings of a command.
func checkTransfer(request *pb.ExecRequest) error {
	if len(request.Command)+len(request.CommandBytes)+len(request.Argv)+len(request.Env) > 0 || request.Input != nil || request.Pty {
		return rpc.Invalid("a transfer takes no command, env, input or pty")
	} else if err := transfer.Check(request.Transfer); err != nil {
		return rpc.Invalid("%v", err)
	}
	return nil
}

// draftTransfer makes a draft a copy. Its start has no command, so a host that knows no transfers runs nothing.
func draftTransfer(draft *registry.Draft, request *pb.Transfer, door door) error {
	if !door.lossless || door.stdin != (request.Upload != nil) {
		return rpc.Invalid("a transfer needs ExecStream, with stdin for an upload and for nothing else")
	}
	draft.Start.Transfer = request
	draft.Record.Command = transfer.Describe(request, cmp.Or(string(request.Path), "."), draft.Start.Host)
	return nil
}
