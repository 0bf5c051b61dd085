package runner

import (
	"github.com/reins/reins/nodehost/proctree"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/signals"
)

// blameMemory amends the outcome of a command that failed while the kernel killed for memory.
// The kernel doesn't say whom, so a run counts as the victim if it or its shell tells of SIGKILL.
func blameMemory(outcome *pb.Outcome, tree *proctree.Tree) {
	const killedChild = 128 + 9
	killed := outcome.Reason == pb.ExitReason_EXIT_REASON_SIGNAL && outcome.Signal == signals.Kill || outcome.ExitCode == killedChild
	switch {
	case !killed && outcome.ExitCode == 0 || !tree.SawOOM():
	case killed:
		outcome.Reason, outcome.ExitCode, outcome.Signal = pb.ExitReason_EXIT_REASON_OOM, 0, signals.Kill
	default:
		outcome.Warnings = append(outcome.Warnings, "memory ran out while this ran, and the kernel killed a process that may have been one of its own")
	}
}
