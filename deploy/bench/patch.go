package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
)

// patchFiles times a patch that changes one line in each file, beside git apply making the same change.
func patchFiles(files, lines int) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		var before, after strings.Builder
		for i := range lines / 2 {
			fmt.Fprintf(&before, "line %d of the first half\n", i)
			fmt.Fprintf(&after, "line %d of the second half\n", i)
		}
		content := func(round int) string { return fmt.Sprintf("%sround %d\n%s", &before, round, &after) }
		path := func(tool string, file int) string { return fmt.Sprintf("%s-%d.txt", tool, file) }
		for file := range files {
			for _, tool := range []string{"reins", "git"} {
				if err := os.WriteFile(filepath.Join(r.Workspace, path(tool, file)), []byte(content(0)), 0o644); err != nil {
					return nil, err
				}
			}
		}
		hunks := func(round int, header func(file int) string) string {
			var text strings.Builder
			for file := range files {
				fmt.Fprintf(&text, "%s\n-round %d\n+round %d\n line 0 of the second half\n", header(file), round, round+1)
			}
			return text.String()
		}
		warmUp, rounds := 1, r.few(20)
		taken, err := interleave(ctx, warmUp, rounds, func(round int) error {
			body := hunks(round, func(file int) string { return "*** Update File: " + path("reins", file) + "\n@@" })
			_, err := r.grpc.Exec.ApplyPatch(ctx, &pb.ApplyPatchRequest{Input: "*** Begin Patch\n" + body + "*** End Patch"})
			return err
		}, func(round int) error {
			cmd := r.shell("git apply")
			cmd.Stdin = strings.NewReader(hunks(round, func(file int) string {
				return fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -%d,2 +%[2]d,2 @@", path("git", file), lines/2+1)
			}))
			return cmd.Run()
		})
		if err != nil {
			return nil, err
		}
		if got, _ := os.ReadFile(filepath.Join(r.Workspace, path("reins", files-1))); string(got) != content(warmUp+rounds) {
			return nil, errors.New("the patched file is wrong")
		}
		return []row{{"gRPC ApplyPatch", "beside git apply, " + percentiles.measure, percentiles.figures(taken[0]), percentiles.figures(taken[1])}}, nil
	}
}
