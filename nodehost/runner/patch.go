package runner

import (
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/gate"
	"github.com/reins/reins/nodehost/patch"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

var errNotApplied = errors.New("not applied")

// patch plans the job's patch and judges what it would change. If proceed then says so, it applies it and sets changes.
func (j *job) patch(proceed func() bool) error {
	// A denied agent must not learn from a mismatch what the files hold.
	if j.result = gate.CheckPatch(j.request, nil); j.verdict() == pb.Verdict_VERDICT_DENY {
		return nil
	}
	parsed, err := patch.Parse(j.request.Command)
	if err != nil {
		return patchError(err)
	} else if alias := j.start.Patch.WorkspaceAlias; alias != "" {
		parsed = parsed.Relocate(alias, j.start.Workspace)
	}
	changes, err := parsed.Apply(patch.Options{Workspace: j.request.Dir, WorkspaceOnly: j.start.Patch.WorkspaceOnly, Check: func(paths []string) error {
		if j.paths, j.result = paths, gate.CheckPatch(j.request, paths); !proceed() {
			return errNotApplied
		}
		return nil
	}})
	if errors.Is(err, errNotApplied) {
		return nil
	} else if err != nil {
		return patchError(err)
	}
	j.changes = &pb.PatchSummary{Added: changes.Added, Modified: changes.Modified, Deleted: changes.Deleted}
	for _, move := range changes.Moved {
		j.changes.Moved = append(j.changes.Moved, &pb.PatchSummary_Move{From: move.From, To: move.To})
	}
	for _, note := range changes.Notes {
		j.warnings = append(j.warnings, rpc.Text(note))
	}
	return nil
}

// finishPatch applies an admitted patch, unless it needed no approval and so has been. Its output is the summary.
func (r *run) finishPatch(j *job) (*pb.Outcome, error) {
	if approved := j.paths; j.changes == nil {
		if err := j.user.Do(func() error { return j.patch(func() bool { return slices.Equal(j.paths, approved) }) }); err != nil {
			return nil, err
		} else if j.changes == nil {
			return nil, rpc.Denied("the patch would now change other files than were approved")
		}
	}
	r.log.Append([]byte(runview.Changes(j.changes)), false)
	return &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_EXIT, Patch: j.changes, Warnings: j.warnings}, nil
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
