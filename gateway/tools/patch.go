package tools

import (
	"context"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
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
	changes := response.Summary
	var text strings.Builder
	list := func(letter string, paths []string) []string {
		for _, path := range paths {
			text.WriteString(letter + " " + path + "\n")
		}
		return append([]string{}, paths...)
	}
	summary := patchSummary{list("A", changes.GetAdded()), list("M", changes.GetModified()), list("D", changes.GetDeleted()), []move{}}
	for _, moved := range changes.GetMoved() {
		summary.Moved = append(summary.Moved, move{moved.From, moved.To})
		text.WriteString("R " + moved.From + " -> " + moved.To + "\n")
	}
	return render(struct {
		Summary  patchSummary `json:"summary"`
		Warnings []string     `json:"warnings"`
	}{summary, append([]string{}, changes.GetWarnings()...)}, text.String(), changes.GetWarnings(), "Patch applied.")
}
