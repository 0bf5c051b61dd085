package commands

import (
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// With no signal, the warning used to stop at "an end by ".
func TestALateResultIsToldInWhole(t *testing.T) {
	for ending, late := range map[string]*pb.Outcome{
		"exit code 3":                   {Reason: pb.ExitReason_EXIT_REASON_EXIT, ExitCode: 3},
		"an end by SIGTERM":             {Reason: pb.ExitReason_EXIT_REASON_LOST, Signal: "SIGTERM"},
		"no exit code or signal for it": {Reason: pb.ExitReason_EXIT_REASON_MANUAL_CANCEL},
	} {
		run := describe(&pb.RunRecord{Outcome: &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_LOST}, LateOutcome: late})
		if len(run.Warnings) != 1 || !strings.HasSuffix(run.Warnings[0], ending) {
			t.Errorf("%v is told as %q", late, run.Warnings)
		}
	}
}
