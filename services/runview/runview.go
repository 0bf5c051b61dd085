// Package runview words a run for those who read JSON or text, so that the
// tools and the CLI say the same. It is pure.
package runview

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Status returns a status as users spell it, such as "running".
func Status(run *pb.Run) string { return Word(run.Status.String(), "RUN_STATUS_") }

// State is Status for a list, which also says when a run waits for input.
func State(run *pb.Run) string {
	if run.WaitingForInput {
		return "waiting for input"
	}
	return Status(run)
}

// Reason returns an exit reason as users spell it, such as "manual-cancel", or "".
func Reason(run *pb.Run) string {
	if run.ExitReason == pb.ExitReason_EXIT_REASON_UNSPECIFIED {
		return ""
	}
	return Word(run.ExitReason.String(), "EXIT_REASON_")
}

// Word spells the name of an enum's value as users do.
func Word(name, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, prefix)), "_", "-")
}

// Ended reports whether the run has its result.
func Ended(run *pb.Run) bool { return run.ExitReason != pb.ExitReason_EXIT_REASON_UNSPECIFIED }

// Duration rounds a duration to what a reader cares about.
func Duration(duration time.Duration) string {
	if duration < 10*time.Second {
		return duration.Round(time.Millisecond).String()
	}
	return duration.Round(time.Second).String()
}

// Summary says in one sentence or two how a run ended, or that it has not.
func Summary(run *pb.Run) string {
	const effects = " It may have had effects."
	timeout := run.Deadline.AsTime().Sub(run.StartedAt.AsTime())
	switch run.ExitReason {
	case pb.ExitReason_EXIT_REASON_EXIT:
		return fmt.Sprintf("Exit code %d%s.", run.GetExitCode(), explainCode(run.GetExitCode()))
	case pb.ExitReason_EXIT_REASON_SIGNAL:
		return "Killed by " + run.ExitSignal + "." + effects
	case pb.ExitReason_EXIT_REASON_MANUAL_CANCEL:
		if run.ExitSignal == "" {
			return "Stopped on request."
		}
		return "Stopped on request (" + run.ExitSignal + ")." + effects
	case pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT:
		return "Timed out after " + Duration(timeout) + "." + effects
	case pb.ExitReason_EXIT_REASON_OOM:
		return "Killed because memory ran out: use less at once, or ask the operator for a higher limit." + effects
	case pb.ExitReason_EXIT_REASON_DENIED:
		return "Nothing ran: " + strings.TrimSuffix(run.DenyReason, ".") + "."
	case pb.ExitReason_EXIT_REASON_LOST:
		return "Lost: the outcome is unknown, and it will not run again by itself." + effects
	}
	if run.Status == pb.RunStatus_RUN_STATUS_APPROVAL_PENDING {
		return fmt.Sprintf("Waiting for approval %s, and nothing has run: %s.", run.ApprovalId, strings.TrimSuffix(run.ApprovalReason, "."))
	}
	state := "Still running"
	if run.WaitingForInput {
		state = "Waiting for input"
	}
	if run.Deadline == nil {
		return fmt.Sprintf("%s (pid %d), with no deadline.", state, run.Pid)
	}
	left := max(0, timeout-time.Duration(run.DurationMs)*time.Millisecond)
	return fmt.Sprintf("%s (pid %d); its deadline is in %s.", state, run.Pid, Duration(left.Round(100*time.Millisecond)))
}

func explainCode(code int32) string {
	switch code {
	case 126:
		return " (not executable)"
	case 127:
		return " (command not found)"
	}
	return ""
}

// OneLine shortens text to one line in which every character is visible.
func OneLine(text string, chars int) string {
	var line strings.Builder
	for _, char := range text {
		if chars--; chars < 0 {
			return line.String() + "..."
		}
		if IsVisible(char) {
			line.WriteRune(char)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		}
	}
	return line.String()
}

// IsVisible reports whether a character leaves a mark of its own, or is the plain space.
func IsVisible(char rune) bool {
	const brailleBlank = 0x2800
	return unicode.IsPrint(char) && char != brailleBlank && !unicode.In(char, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Changes lists what a patch changed, a file a line.
func Changes(summary *pb.PatchSummary) string {
	var text strings.Builder
	for i, paths := range [][]string{summary.GetAdded(), summary.GetModified(), summary.GetDeleted()} {
		for _, path := range paths {
			fmt.Fprintf(&text, "%c %s\n", "AMD"[i], path)
		}
	}
	for _, moved := range summary.GetMoved() {
		fmt.Fprintf(&text, "R %s -> %s\n", moved.From, moved.To)
	}
	return text.String()
}
