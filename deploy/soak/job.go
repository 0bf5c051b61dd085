//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// ending is a run's terminal state.
type ending struct {
	status pb.RunStatus
	reason pb.ExitReason
	code   int32
	signal string
}

func endingOf(run *pb.Run) ending {
	return ending{run.Status, run.ExitReason, run.GetExitCode(), run.ExitSignal}
}

// job is one command, and all that its caller was told of it.
type job struct {
	*rig
	numbers
	kind   *kind
	place  place
	random *rand.Rand

	mu    sync.Mutex
	runID string
	end   ending
	// why is what a run that ended said about that.
	why string
	// nothingRan says that the last word on it was a refusal.
	nothingRan bool
}

func (j *job) violate(p property, format string, args ...any) {
	j.verdict.violate(p, "%d (%s on %s): %s", j.id, j.kind.name, j.place, fmt.Sprintf(format, args...))
}

func actingAs(ctx context.Context, agent string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(rpc.AgentHeader, agent))
}

// request asks for the script to do something. Some of them need a shell, and the others may be started without.
func (j *job) request(act string, lines int) *pb.ExecRequest {
	j.lines = lines
	command := fmt.Sprint(j.marks.program(j.kind.program), " ", j.id, " ", act, " ", lines)
	if j.random.IntN(4) == 0 {
		command = "true && " + command
	}
	return &pb.ExecRequest{Command: command, Title: strconv.Itoa(j.id), YieldMs: new(patience.Milliseconds()), Envelope: &pb.Envelope{}}
}

func (j *job) keyed(act string, lines int) *pb.ExecRequest {
	request := j.request(act, lines)
	request.Envelope.IdempotencyKey = request.Title
	return request
}

func (j *job) session(act string, lines int) *pb.ExecRequest {
	request := j.keyed(act, lines)
	request.Background = true
	return request
}

// told takes in what a reply says of the run, and reports whether that has ended.
func (j *job) told(run *pb.Run) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.runID != "" && j.runID != run.RunId {
		j.violate(runsOnce, "it is the run %s, and also %s", j.runID, run.RunId)
	}
	j.runID = run.RunId
	end := endingOf(run)
	over := end.status == pb.RunStatus_RUN_STATUS_COMPLETED || end.status == pb.RunStatus_RUN_STATUS_FAILED
	if j.end != (ending{}) && j.end != end {
		j.violate(endsOnce, "the run %s ended as %v, and is now %v", j.runID, j.end, run)
	} else if over {
		j.end, j.why = end, run.DenyReason+strings.Join(run.Warnings, "; ")
	}
	return over
}

// result is told for a reply that has the run's output so far.
func (j *job) result(run *pb.Run) bool {
	text, total := run.Aggregated, int(run.TotalBytes)
	over := j.told(run)
	if !over {
		return false
	}
	if run.Pty && !omission.MatchString(text) {
		// A terminal ends each line with two bytes.
		text, total = strings.ReplaceAll(text, "\r\n", "\n"), total-strings.Count(text, "\n")
	} else if run.Pty {
		return true
	}
	j.checkText(0, total, text)
	j.checkSize(run, total)
	return true
}

func (j *job) checkSize(run *pb.Run, size int) {
	if run.ExitReason == pb.ExitReason_EXIT_REASON_EXIT && size != j.size() {
		j.violate(exactOutput, "%d bytes are told of, and it printed %d", size, j.size())
	}
}

func (j *job) checkText(from, to int, text string) {
	gap, err := j.matchText(from, to, []byte(text))
	j.checkedOutput(gap, err)
}

func (j *job) checkedOutput(gap int, err error) {
	switch {
	case err != nil:
		j.violate(exactOutput, "%v", err)
	case gap > 0:
		j.verdict.count(outputs, "exact around a counted gap")
	default:
		j.verdict.count(outputs, "exact")
	}
}

// run drives the job to its end, and reports whether it went as it would have without faults.
func (j *job) run(whole context.Context) bool {
	ctx, cancel := context.WithTimeout(actingAs(whole, string(j.place)), patience)
	defer cancel()
	err := j.kind.drive(j, ctx)
	if whole.Err() != nil {
		return false
	}
	outcome, why := j.judge(err)
	if j.verdict.count(outcomes, outcome); outcome == succeeded {
		j.verdict.count(byKind, j.kind.name)
		j.verdict.count(byPlace, string(j.place))
	} else {
		j.verdict.count(excuses, fmt.Sprintf("%s: %.150s", outcome, particulars.ReplaceAllString(why, "_")))
	}
	j.checkGone(whole)
	return outcome == succeeded
}

// particulars are the words that keep equal reasons from being counted together.
var particulars = regexp.MustCompile(`\S*[0-9]\S*|(node|sandbox)-[ab]`)

// judge names the outcome. What the contract allows under a fault is no violation.
func (j *job) judge(err error) (outcome, why string) {
	why = status.Convert(err).Message()
	code, reason := status.Code(err), j.end.reason
	j.nothingRan = j.runID == "" && (code == codes.PermissionDenied || strings.Contains(why, "nothing was run"))
	switch {
	case code == codes.PermissionDenied && j.kind.program == forbidden, errors.Is(err, errHungUp):
		return succeeded, ""
	case code == codes.PermissionDenied && j.kind.program == guarded:
		return "denied", why
	case errors.Is(err, errStreamLost):
		return "stream broke off", why
	case code == codes.Unavailable:
		return "unavailable", why
	case code == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		j.violate(endsOnce, "the run %q has no end after %s", j.runID, patience)
	case err != nil:
		j.violate(tellsTruth, "the run %q: %v", j.runID, err)
	case reason == j.kind.ends && (reason != pb.ExitReason_EXIT_REASON_EXIT || int(j.end.code) == j.id%4):
		return succeeded, ""
	case reason == pb.ExitReason_EXIT_REASON_LOST:
		return "lost", j.why
	case reason == pb.ExitReason_EXIT_REASON_DENIED:
		return "denied", j.why
	case reason == pb.ExitReason_EXIT_REASON_MANUAL_CANCEL && strings.Contains(j.why, "caller disconnected"):
		return "cancelled", j.why
	default:
		j.violate(tellsTruth, "the run %s ended as %v: %s", j.runID, j.end, j.why)
	}
	return "wrong", ""
}

// checkGone looks for the job's processes. They are gone when its end is reported, and those of a lost run once its host can act.
func (j *job) checkGone(ctx context.Context) {
	id := strconv.Itoa(j.id)
	left := func() []process { return processesOf(func(word string) bool { return word == id }) }
	if j.end != (ending{}) && j.end.reason != pb.ExitReason_EXIT_REASON_LOST {
		if err := j.marks.add(markOver, j.id); err != nil {
			j.violate(noOrphans, "%v", err)
		}
		if j.kind.strays {
			if found := left(); len(found) > 0 {
				j.violate(noOrphans, "the run %s ended as %v, and left %v", j.runID, j.end, found)
			}
		}
	} else if j.end != (ending{}) && await(ctx, id, func() bool { return len(left()) == 0 }) != nil && ctx.Err() == nil {
		j.violate(noOrphans, "the run %s was lost, and left %v", j.runID, left())
	}
}
