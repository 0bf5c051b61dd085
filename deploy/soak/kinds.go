//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/pause"
)

// kind is a way to use Reins.
type kind struct {
	name string
	// share is its part of the mix.
	share   int
	program program
	drive   func(*job, context.Context) error
	// ends is how it ends without a fault.
	ends pb.ExitReason
	// strays says that it starts processes that never end by themselves.
	strays bool
}

const (
	exits     = pb.ExitReason_EXIT_REASON_EXIT
	cancelled = pb.ExitReason_EXIT_REASON_MANUAL_CANCEL
	denied    = pb.ExitReason_EXIT_REASON_DENIED
)

var kinds = []*kind{
	{"foreground", 110, allowed, (*job).foreground, exits, false},
	{"foreground with no key", 10, allowed, (*job).bare, exits, false},
	{"retried with a key", 30, allowed, (*job).retried, exits, false},
	{"sent thrice at once", 6, allowed, (*job).raced, exits, false},
	{"large output", 4, allowed, (*job).large, exits, false},
	{"stream", 4, allowed, (*job).piped, exits, false},
	{"background", 6, allowed, (*job).background, exits, false},
	{"background with stdin", 3, allowed, (*job).fed, exits, false},
	{"terminal", 4, allowed, (*job).terminal, exits, false},
	{"leaves processes", 2, allowed, (*job).straying, exits, true},
	{"times out", 2, allowed, (*job).timedOut, pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT, true},
	{"killed", 3, allowed, (*job).killed, cancelled, true},
	{"caller hangs up", 2, allowed, (*job).hungUp, cancelled, true},
	{"approved", 6, guarded, (*job).approved, exits, false},
	{"denied by a person", 3, guarded, (*job).rejected, denied, false},
	{"killed while it asks", 2, guarded, (*job).withdrawn, cancelled, false},
	{"denied by a rule", 3, forbidden, (*job).retried, denied, false},
}

// insist repeats a call that is safe to repeat, for as long as something is unavailable.
func insist[Request, Response, Option any](ctx context.Context, call func(context.Context, Request, ...Option) (Response, error), request Request) (Response, error) {
	for {
		response, err := call(ctx, request)
		if status.Code(err) != codes.Unavailable {
			return response, err
		} else if !pause.For(ctx, lookEvery) {
			return response, fmt.Errorf("%w: %s", ctx.Err(), err.Error())
		}
	}
}

// foreground leaves it to the client to ride out a restart. On a node it may wait as host=node does.
func (j *job) foreground(ctx context.Context) error {
	request := j.request("echo", 1)
	if j.place.is("node") && j.random.IntN(2) == 0 {
		ctx, request.Node, request.YieldMs = actingAs(ctx, "main"), string(j.place), nil
	}
	run, err := j.gateway.Run(ctx, request)
	return j.finish(ctx, run, err)
}

func (j *job) bare(ctx context.Context) error {
	response, err := j.gateway.Exec.Exec(ctx, j.request("echo", 1))
	return j.finish(ctx, response.GetRun(), err)
}

func (j *job) finish(ctx context.Context, run *pb.Run, err error) error {
	if err != nil || j.result(run) {
		return err
	}
	return j.follow(ctx, nil)
}

func (j *job) complete(ctx context.Context, request *pb.ExecRequest) error {
	response, err := insist(ctx, j.gateway.Exec.Exec, request)
	return j.finish(ctx, response.GetRun(), err)
}

// retried may give up on its first call, and may ask again after the answer.
func (j *job) retried(ctx context.Context) error {
	request := j.keyed("echo", 1)
	if j.random.IntN(3) == 0 {
		hasty, cancel := context.WithTimeout(ctx, j.within(10*time.Millisecond))
		defer cancel()
		if response, err := j.gateway.Exec.Exec(hasty, request); err == nil {
			j.result(response.Run)
		}
	}
	if err := j.complete(ctx, request); err != nil || j.random.IntN(3) > 0 {
		return err
	}
	return j.complete(ctx, request)
}

func (j *job) within(most time.Duration) time.Duration {
	return time.Duration(j.random.Int64N(int64(most)))
}

func (j *job) raced(ctx context.Context) error {
	request := j.keyed("echo", 1)
	var callers errgroup.Group
	for range 3 {
		callers.Go(func() error { return j.complete(ctx, request) })
	}
	return callers.Wait()
}

// large reads the ends that come with the result, and then pages through the rest.
func (j *job) large(ctx context.Context) error {
	if err := j.complete(ctx, j.keyed("print", 1000<<j.random.IntN(8))); err != nil || j.end.reason != exits {
		return err
	}
	for cursor := int64(0); cursor < int64(j.size()); {
		page, err := insist(ctx, j.gateway.Process.Log, &pb.LogRequest{SessionId: j.runID, Cursor: &cursor, MaxOutputChars: 200_000})
		if err != nil {
			return err
		}
		j.told(page.Run)
		start := cursor + page.DroppedBytes
		if page.Cursor == cursor || page.Cursor != start+int64(len(page.Output)) {
			j.violate(exactOutput, "a page from %d to %d has %d bytes and a gap of %d", cursor, page.Cursor, len(page.Output), page.DroppedBytes)
			break
		}
		j.checkedOutput(int(page.DroppedBytes), j.match(int(start), []byte(page.Output)))
		cursor = page.Cursor
	}
	return nil
}

func (j *job) piped(ctx context.Context) error {
	request := j.request("copy", 100<<j.random.IntN(11))
	return j.stream(ctx, request, bytes.NewReader(j.at(0, j.size())), func() {})
}

var errStreamLost = errors.New("the death of a host or the end of its lease took output that was yet to be read")

// stream calls stall before it takes the first output.
func (j *job) stream(ctx context.Context, request *pb.ExecRequest, stdin io.Reader, stall func()) error {
	request.YieldMs = nil
	out := &reader{numbers: j.numbers, stall: stall}
	began := time.Now()
	run, err := j.gateway.Stream(ctx, request, client.Stdio{Stdin: stdin, Stdout: out, Stderr: out, Started: func(run *pb.Run) { j.told(run) }})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if j.checkedOutput(0, out.wrong); err == nil {
		j.told(run)
		j.checkSize(run, out.offset)
	} else if status.Code(err) == codes.DataLoss && (j.hostKilledSince(j.place, began) || time.Since(began) > lease/2) {
		return errStreamLost
	}
	return err
}

// reader compares a stream as it comes.
type reader struct {
	numbers
	stall  func()
	offset int
	wrong  error
}

func (r *reader) Write(data []byte) (int, error) {
	if r.offset == 0 {
		r.stall()
	}
	r.wrong = cmp.Or(r.wrong, r.match(r.offset, data))
	r.offset += len(data)
	return len(data), nil
}

// converse starts a session, calls act unless that has ended already, and follows it to its end.
func (j *job) converse(ctx context.Context, request *pb.ExecRequest, act func() error, asking func(approvalID string) error) error {
	response, err := insist(ctx, j.gateway.Exec.Exec, request)
	if err != nil || j.result(response.Run) {
		return err
	}
	if act != nil {
		// That it has ended meanwhile is for the polls to tell.
		if err := act(); err != nil && status.Code(err) != codes.FailedPrecondition {
			return err
		}
	}
	return j.follow(ctx, asking)
}

// follow polls until the run has ended. It calls asking once, if the run waits for approval.
func (j *job) follow(ctx context.Context, asking func(approvalID string) error) error {
	j.mu.Lock()
	id := j.runID
	j.mu.Unlock()
	for cursor, wait := int64(0), int64(0); ; wait = min(2*wait+10, 1000) {
		poll, err := insist(ctx, j.gateway.Process.Poll, &pb.PollRequest{SessionId: id, Cursor: &cursor, TimeoutMs: &wait})
		if err != nil {
			return err
		}
		if !poll.Run.Pty && (poll.Cursor != cursor || poll.Output != "") {
			j.checkText(int(cursor), int(poll.Cursor), poll.Output)
		}
		if cursor = poll.Cursor; j.result(poll.Run) {
			return nil
		}
		if poll.Run.Status == pb.RunStatus_RUN_STATUS_APPROVAL_PENDING && asking != nil {
			if err, asking = asking(poll.Run.ApprovalId), nil; err != nil {
				return err
			}
		}
	}
}

func (j *job) background(ctx context.Context) error {
	request := j.session("drip", 4<<j.random.IntN(13))
	if j.random.IntN(2) == 0 {
		request.Background, request.YieldMs = false, new(int64(10))
	}
	return j.converse(ctx, request, nil, nil)
}

// typeLines writes the first three lines of the output, each with a key.
func (j *job) typeLines(ctx context.Context, eof bool) error {
	for line := range 3 {
		write := &pb.WriteRequest{SessionId: j.runID, Data: j.at(line*lineBytes, lineBytes), Eof: eof && line == 2, IdempotencyKey: strconv.Itoa(line)}
		for range 1 + j.random.IntN(2) {
			if _, err := insist(ctx, j.gateway.Process.Write, write); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *job) fed(ctx context.Context) error {
	return j.converse(ctx, j.session("copy", 3), func() error { return j.typeLines(ctx, true) }, nil)
}

// terminal has its first three lines echoed, and the others printed.
func (j *job) terminal(ctx context.Context) error {
	request := j.session("answer", 4+j.random.IntN(200))
	request.Pty = true
	return j.converse(ctx, request, func() error { return j.typeLines(ctx, false) }, nil)
}

func (j *job) straying(ctx context.Context) error { return j.complete(ctx, j.keyed("stray", 1)) }

// staying is seldom the act that ignores SIGTERM, which takes seconds to end.
func (j *job) staying() string {
	if j.random.IntN(20) == 0 {
		return "resist"
	}
	return "stay"
}

func (j *job) timedOut(ctx context.Context) error {
	request := j.keyed(j.staying(), 1)
	request.TimeoutSeconds = new(j.within(200*time.Millisecond).Seconds() + 0.001)
	return j.complete(ctx, request)
}

func (j *job) kill(ctx context.Context) error {
	response, err := insist(ctx, j.gateway.Process.Kill, &pb.KillRequest{SessionId: j.runID})
	if err == nil {
		j.told(response.Run)
	}
	return err
}

func (j *job) killed(ctx context.Context) error {
	return j.converse(ctx, j.session(j.staying(), 1), func() error {
		pause.For(ctx, j.within(100*time.Millisecond))
		return j.kill(ctx)
	}, nil)
}

var errHungUp = errors.New("the caller hung up")

// hungUp never learns of its run. That this has ended is checked once the load is over.
func (j *job) hungUp(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer time.AfterFunc(j.within(100*time.Millisecond), hangUp).Stop()
	response, err := j.gateway.Exec.Exec(ctx, j.request(j.staying(), 1))
	if status.Code(err) == codes.Canceled {
		return errHungUp
	}
	return j.finish(ctx, response.GetRun(), err)
}

func (j *job) decide(ctx context.Context, id string, decision pb.Decision) error {
	_, err := insist(ctx, j.approver.Decide, &pb.DecideRequest{Id: id, Resolution: &pb.Resolution{Decision: decision}})
	// An earlier try has counted, or the run has ended.
	if status.Code(err) == codes.FailedPrecondition {
		return nil
	}
	return err
}

func (j *job) approved(ctx context.Context) error {
	return j.converse(ctx, j.session("echo", 1), nil, func(id string) error {
		pause.For(ctx, j.within(50*time.Millisecond))
		if err := j.marks.add(markAllow, j.id); err != nil {
			return err
		}
		return j.decide(ctx, id, pb.Decision_DECISION_ALLOW_ONCE)
	})
}

func (j *job) rejected(ctx context.Context) error {
	return j.converse(ctx, j.session("echo", 1), nil, func(id string) error { return j.decide(ctx, id, pb.Decision_DECISION_DENY) })
}

func (j *job) withdrawn(ctx context.Context) error {
	return j.converse(ctx, j.session("echo", 1), nil, func(string) error { return j.kill(ctx) })
}
