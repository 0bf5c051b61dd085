package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/textview"
)

// maxShownCommand keeps a huge command out of every poll and list.
const maxShownCommand = 1000

// describeStart shows a run as running, whatever has become of it.
func describeStart(record *pb.RunRecord) *pb.Run {
	began := cmp.Or(record.StartedAt, record.CreatedAt)
	run := &pb.Run{
		ApprovalId: record.Approval.GetId(), ApprovalReason: record.Approval.GetReason(),
		RunId: record.Id, Status: pb.RunStatus_RUN_STATUS_RUNNING, Command: record.Command, Title: record.Title,
		SessionKey: record.SessionKey, Host: record.Host, Cwd: record.Cwd, NodeId: record.NodeId, NodeName: record.NodeName, Pid: record.Pid, Pty: record.Pty, StartedAt: began,
		DurationMs: max(0, time.Since(began.AsTime()).Milliseconds()), Warnings: slices.Clone(record.Warnings),
	}
	if len(run.Command) > maxShownCommand {
		if short := fmt.Sprintf("%.*s", maxShownCommand, run.Command); len(short) < len(run.Command) {
			run.Command = short + "..."
		}
	}
	unstarted := record.StartedAt == nil && record.Outcome == nil
	if unstarted && record.Approval != nil {
		run.Status = pb.RunStatus_RUN_STATUS_APPROVAL_PENDING
	} else if unstarted {
		run.Warnings = append(run.Warnings, "the host has not confirmed the start yet")
	}
	if record.Session {
		run.SessionId = record.Id
	}
	if record.Timeout != nil && run.Status == pb.RunStatus_RUN_STATUS_RUNNING {
		run.Deadline = timestamppb.New(began.AsTime().Add(record.Timeout.AsDuration()))
	}
	return run
}

// describe shows a run without its output.
func describe(record *pb.RunRecord) *pb.Run {
	run, outcome := describeStart(record), record.Outcome
	if outcome == nil {
		return run
	}
	run.Status, run.ExitReason, run.ExitSignal = pb.RunStatus_RUN_STATUS_FAILED, outcome.Reason, outcome.Signal
	run.DurationMs, run.TotalBytes = outcome.Duration.AsDuration().Milliseconds(), outcome.TotalBytes
	run.Warnings, run.DenyReason, run.Patch = append(run.Warnings, outcome.Warnings...), outcome.DenyReason, outcome.Patch
	if resolution := record.Approval.GetResolution(); resolution.GetReason() != "" && resolution.Decision != pb.Decision_DECISION_DENY && resolution.Surface != approvalview.Reviewer {
		run.Warnings = append(run.Warnings, "the person who approved it said: "+resolution.Reason)
	}
	if record.Host == string(config.HostSandbox) && outcome.ExitCode == 127 {
		run.Warnings = append(run.Warnings, "a sandbox sees only the system's programs: the operator can add a toolchain's folder to sandbox.binds, or choose another image")
	}
	exited := outcome.Reason == pb.ExitReason_EXIT_REASON_EXIT
	if exited {
		run.ExitCode = &outcome.ExitCode
	}
	if exited && outcome.ExitCode != 126 && outcome.ExitCode != 127 || outcome.Reason == pb.ExitReason_EXIT_REASON_MANUAL_CANCEL {
		run.Status = pb.RunStatus_RUN_STATUS_COMPLETED
	}
	if late := record.LateOutcome; late.GetReason() == pb.ExitReason_EXIT_REASON_EXIT {
		run.Warnings = append(run.Warnings, fmt.Sprintf("the host came back later and reported exit code %d", late.ExitCode))
	} else if late.GetSignal() != "" {
		run.Warnings = append(run.Warnings, "the host came back later and reported an end by "+late.Signal)
	} else if late != nil {
		run.Warnings = append(run.Warnings, "the host came back later, and had no exit code or signal for it")
	}
	return run
}

// report shows a run with its output so far.
func report(ctx context.Context, run *registry.Run, budget int) (*pb.Run, error) {
	query := textview.EndsQuery(0, budget)
	query.ProbeInput = true
	var seen sight
	var err error
	if run.HasCapture() && budget <= int(run.Record().MaxOutputChars) {
		seen.excerpt, seen.record, err = run.ReadCapture(ctx, query)
	} else {
		seen, err = look(ctx, run, query, 0)
	}
	if err != nil {
		return nil, err
	}
	seen, view := widen(ctx, run, query, seen, budget, func(excerpt *pb.Excerpt) textview.View { return sourceOf(run).Ends(excerpt, budget) })
	result := seen.describe()
	result.Aggregated, result.Truncated = view.Text, view.Truncated
	return result, nil
}

// maxWidened is the most bytes that are read from each end to fill a budget.
const maxWidened = 4 << 20

// widen shows an excerpt, and reads more while that fills little of the budget:
// progress bars and escape codes can make a megabyte into a line of text.
func widen(ctx context.Context, run *registry.Run, query *pb.OutputQuery, seen sight, budget int, show func(*pb.Excerpt) textview.View) (sight, textview.View) {
	view := show(seen.excerpt)
	for view.Truncated && len(view.Text) < budget/2 && max(query.HeadBytes, query.TailBytes) < maxWidened {
		query = proto.CloneOf(query)
		query.HeadBytes, query.TailBytes = min(4*query.HeadBytes, maxWidened), min(4*query.TailBytes, maxWidened)
		more, err := look(ctx, run, query, 0)
		if err != nil || more.away != "" || query.HeadBytes+query.TailBytes == 0 {
			break
		}
		wider := show(more.excerpt)
		if utf8.RuneCountInString(wider.Text) > budget {
			break
		}
		seen, view = more, wider
	}
	return seen, view
}

// sight is output together with the state of its run at that moment.
type sight struct {
	excerpt *pb.Excerpt
	record  *pb.RunRecord
	// away is a warning that output is missing because the host did not answer.
	away string
}

func (s sight) describe() *pb.Run {
	run := describe(s.record)
	run.TotalBytes, run.WaitingForInput = max(run.TotalBytes, s.excerpt.TotalBytes), s.excerpt.WaitingForInput
	if s.away != "" {
		run.Warnings = append(run.Warnings, s.away)
	}
	return run
}

// look reads output. If the query waits, it does so for at most wait. A host
// that is away is no error, since the run goes on.
func look(ctx context.Context, run *registry.Run, query *pb.OutputQuery, wait time.Duration) (sight, error) {
	if wait > 0 {
		if seen, timedOut, err := readWithin(ctx, run, query, wait); !timedOut {
			return seen, err
		}
	}
	seen, timedOut, err := readWithin(ctx, run, withoutWait(query), hostPatience)
	if !timedOut {
		return seen, err
	}
	if seen.record = run.Record(); seen.record.Outcome != nil {
		seen.excerpt, seen.record, err = run.ReadCapture(ctx, query)
		return seen, err
	}
	seen.excerpt = &pb.Excerpt{Start: query.Offset, End: query.Offset, TotalBytes: query.Offset}
	seen.away = run.Host.Name + " does not answer, so its output can't be read for now"
	return seen, nil
}

func withoutWait(query *pb.OutputQuery) *pb.OutputQuery {
	if query.WaitBeyond != nil {
		query = proto.CloneOf(query)
		query.WaitBeyond = nil
	}
	return query
}

func readWithin(ctx context.Context, run *registry.Run, query *pb.OutputQuery, limit time.Duration) (seen sight, timedOut bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	seen.excerpt, seen.record, err = run.Read(bounded, query, nil)
	if seen.record.GetOutcome() != nil && run.Host.Link() == nil && !run.HasWholeCapture() {
		seen.away = run.Host.Name + " is not connected, so output that only it has is missing here"
	}
	return seen, err != nil && bounded.Err() != nil && ctx.Err() == nil, err
}
