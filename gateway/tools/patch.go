package tools

import (
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
)

const patchDescription = `Add, change, move or delete files, all or nothing. Paths start at the workspace.
*** Begin Patch
*** Update File: src/a.py
@@ def main():
 context line
-old line
+new line
*** Add File: b.txt
+every line with a plus
*** Delete File: c.txt
*** End Patch
Give about 3 context lines around each change; text after @@ names a line above it. "*** Move to: PATH" after Update File renames.`

type patchArgs struct {
	Input string `json:"input" jsonschema:"The whole patch."`
}

type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type patchSummary struct {
	Added    []string `json:"added"`
	Modified []string `json:"modified"`
	Deleted  []string `json:"deleted"`
	Moved    []move   `json:"moved"`
}

func (s *Service) patch(ctx context.Context, call Call) (Result, error) {
	args, err := decode[patchArgs](call.Args)
	if err != nil {
		return Result{}, err
	}
	response, err := s.Commands.ApplyPatch(ctx, &pb.ApplyPatchRequest{Input: args.Input, Envelope: call.Envelope})
	if err != nil {
		return Result{}, err
	}
	run := response.Run
	if run.Patch == nil {
		return call.renderRun(run)
	}
	changes, none := run.Patch, []string{}
	summary := patchSummary{append(none, changes.GetAdded()...), append(none, changes.GetModified()...), append(none, changes.GetDeleted()...), []move{}}
	for _, moved := range changes.GetMoved() {
		summary.Moved = append(summary.Moved, move{moved.From, moved.To})
	}
	return render(struct {
		runview.Details
		Summary patchSummary `json:"summary"`
	}{runview.DetailsOf(run), summary}, run.Aggregated, run.Warnings, "Patch applied.")
}
