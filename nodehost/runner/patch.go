package runner

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/patch"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// maxApplied bounds how many patches are remembered against a repeat.
const maxApplied = 256

type applied struct {
	id      []byte
	input   [sha256.Size]byte
	summary *pb.PatchSummary
}

// patches is the recent ones that were applied. Its lock is held while one is.
type patches struct {
	sync.Mutex
	recent []applied
}

func (r *Runner) applyPatch(request *pb.Patch) (*pb.PatchSummary, error) {
	if request.Incarnation != r.Incarnation {
		return nil, rpc.Unavailable("%s restarted, and the patch may or may not have been applied: look at the files", r.Name)
	}
	r.patches.Lock()
	defer r.patches.Unlock()
	input, recent := sha256.Sum256([]byte(request.Input)), r.patches.recent
	if i := slices.IndexFunc(recent, func(a applied) bool { return bytes.Equal(a.id, request.Id) }); i >= 0 {
		if recent[i].input != input {
			return nil, rpc.Conflict("this idempotencyKey was used for a different patch: use a new key")
		}
		return recent[i].summary, nil
	}
	if err := r.permit(request.AgentId); err != nil {
		return nil, err
	}
	parsed, err := patch.Parse(request.Input)
	if err != nil {
		return nil, patchError(err)
	}
	workspace, err := r.workdir(request.Workspace, request.Launch, "")
	if err != nil {
		return nil, err
	}
	changes, err := parsed.Apply(patch.Options{Workspace: workspace, WorkspaceOnly: request.WorkspaceOnly})
	if err != nil {
		return nil, patchError(err)
	}
	summary := &pb.PatchSummary{Added: changes.Added, Modified: changes.Modified, Deleted: changes.Deleted}
	for _, move := range changes.Moved {
		summary.Moved = append(summary.Moved, &pb.PatchSummary_Move{From: move.From, To: move.To})
	}
	for _, note := range changes.Notes {
		summary.Warnings = append(summary.Warnings, rpc.Text(note))
	}
	r.patches.recent = append(r.patches.recent[max(0, len(recent)+1-maxApplied):], applied{request.Id, input, summary})
	return summary, nil
}

func patchError(err error) error {
	code := codes.FailedPrecondition
	if known, ok := errors.AsType[*patch.Error](err); ok && known.Kind == patch.Malformed {
		code = codes.InvalidArgument
	} else if ok && known.Kind == patch.Outside {
		code = codes.PermissionDenied
	}
	return status.Error(code, err.Error())
}
