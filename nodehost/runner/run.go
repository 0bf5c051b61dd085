package runner

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/nodehost/inputwait"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/spool"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/signals"
	"github.com/reins/reins/services/traceparent"
)

const (
	// persistAfter spares quick commands the disk.
	persistAfter = 250 * time.Millisecond
	// settleTime lets what is about to exit anyway, such as `> >(tee log)`, finish.
	settleTime = 100 * time.Millisecond
	// wakeTime is how long a command counts as busy with its last input.
	wakeTime = 2 * time.Millisecond
	// maxNamed bounds the processes that a warning lists.
	maxNamed = 5
)

// cause is why a run is ended from outside.
type cause struct {
	reason pb.ExitReason
	kill   bool
	why    string
}

// run is one command, from its start to its result.
type run struct {
	runner *Runner
	id     string
	file   *spool.File
	log    *output.Log
	// unattended says that its caller has nothing to do at its start, which a quick run can then report with its result.
	unattended bool
	// reports are repeated on each new link. The runner's lock guards them.
	reports []*pb.LinkRequest
	// ruling is the first verdict on it, once there is one.
	ruling *pb.Ruling
	// timeline is set once it has started in a terminal.
	timeline *timeline

	// launched is closed once process is set, or never will be.
	launched chan struct{}
	stops    chan cause
	answers  chan *pb.Answer
	// asking is set while it waits for approval.
	asking atomic.Bool
	// filledDisk is set before it is killed for that.
	filledDisk atomic.Bool

	mu sync.Mutex
	// process is nil before the start and after the end.
	process *process
	// sent lists the signals that were delivered on request.
	sent map[string]bool
	// warned is what Warn has added.
	warned []string
}

func newRun(runner *Runner, start *pb.Start) *run {
	if runner.Localize != nil {
		// For the limits on output. An error comes again when the run is judged.
		_ = runner.Localize(start)
	}
	file := runner.spool.Create(start.RunId, spool.Limits{Run: start.RunOutputBytes, Host: start.HostOutputBytes})
	file.Hold(start.Lossless)
	log, _ := file.Log()
	return &run{
		runner: runner, id: start.RunId, file: file, log: log, unattended: !start.OpenStdin && !start.AwaitTree,
		launched: make(chan struct{}), stops: make(chan cause, 1), answers: make(chan *pb.Answer, 1),
	}
}

// stop ends the run. The first cause counts, but a later kill hastens the end.
func (r *run) stop(why cause) {
	select {
	case r.stops <- why:
	default:
	}
	if why.kill {
		_ = r.signal(signals.Kill)
	}
}

func (r *run) signal(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil {
		return errEnded
	}
	if r.sent == nil {
		r.sent = map[string]bool{}
	}
	r.sent[name] = true
	return r.process.tree.Signal(name)
}

func (r *run) waitsForInput() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil || r.process.inlet == nil || time.Since(r.process.touched.Load().at) < wakeTime {
		return false
	}
	var pids []int
	for _, member := range r.process.tree.Members() {
		pids = append(pids, member.Pid)
	}
	return inputwait.Detect(pids, r.process.inlet)
}

func (r *run) current() *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.process
}

func (r *run) setProcess(process *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.process = process
}

// growStack gives a new goroutine the stack that a run needs in one step, while there is little to copy.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}

// execute takes a run from its start to its report.
func (r *run) execute(start *pb.Start, refusal error) {
	growStack()
	finished := &pb.Finished{RunId: r.id}
	var screen *pb.Screen
	if refusal == nil {
		finished.Outcome, screen, refusal = r.perform(start)
	}
	if errors.Is(refusal, errStopped) {
		finished.Outcome, refusal = &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_MANUAL_CANCEL}, nil
	}
	if !isClosed(r.launched) {
		finished.Ruling = r.ruling
		close(r.launched)
	}
	r.file.Close()
	if refusal != nil {
		finished.Refusal = maskedRefusal(start, refusal)
	} else if capture, err := r.log.Capture(start.CaptureBytes); err != nil {
		finished.Outcome.Warnings = append(finished.Outcome.Warnings, rpc.Text("the output could not be read back: "+err.Error()))
	} else {
		finished.Capture, finished.Outcome.TotalBytes, capture.Screen = capture, capture.Index.Total, screen
		capture.Timeline = r.timeline.message()
	}
	if log := r.runner.Log; log.IsDebug() {
		log.Debug("run ended", traceparent.Parse(start.Traceparent).LogFields(r.id, "refused", refusal != nil)...)
	}
	r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Finished{Finished: finished}})
}

// perform returns an error only if nothing was run.
func (r *run) perform(start *pb.Start) (outcome *pb.Outcome, last *pb.Screen, err error) {
	received := time.Now()
	j, err := r.admit(start)
	if err != nil {
		return nil, nil, err
	}
	j.warnings = append(j.warnings, j.result.Judgement.Warnings...)
	if stale := r.runner.stale(); stale != nil {
		j.warnings = append(j.warnings, status.Convert(stale).Message())
	}
	if start.Patch != nil {
		outcome, err = r.finishPatch(j)
		return outcome, nil, err
	}
	if len(r.stops) > 0 {
		return nil, nil, (<-r.stops).refusal("before the command started")
	}
	warnings := j.warnings
	began := time.Now()
	process, err := r.runner.launch(j, r.log)
	if err != nil {
		return nil, nil, err
	}
	r.timeline = process.timeline
	r.setProcess(process)
	close(r.launched)
	started := &pb.Started{RunId: r.id, Pid: int32(process.tree.Pid()), Cwd: []byte(j.request.Dir), Waited: durationpb.New(began.Sub(received)), Ruling: r.ruling}
	r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Started{Started: started}})

	start.Command, start.Input, start.Launch = nil, nil, nil // a long run need not hold these
	defer r.guardDisks(process.tree)()
	outcome = r.supervise(process.tree, start.Timeout.AsDuration(), start.AwaitTree)
	outcome.Duration, outcome.Warnings = durationpb.New(time.Since(began)), slices.Concat(outcome.Warnings, warnings, r.warnings())
	r.setProcess(nil)
	r.log.Drain()
	return outcome, process.close(), nil
}

// supervise returns once the whole tree is gone.
func (r *run) supervise(tree *proctree.Tree, timeout time.Duration, awaitTree bool) *pb.Outcome {
	ended := tree.Exited()
	if awaitTree {
		ended = tree.Gone()
	}
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	for persist := time.After(persistAfter); ; {
		select {
		case <-persist:
			r.file.Persist()
		case <-ended:
			<-tree.Exited()
			outcome := r.exitOutcome(tree.Status())
			if !r.filledDisk.Load() {
				blameMemory(outcome, tree)
			}
			outcome.Warnings = append(outcome.Warnings, endLeftovers(tree)...)
			return outcome
		case <-deadline:
			return end(tree, cause{reason: pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT})
		case why := <-r.stops:
			if !isClosed(ended) {
				return end(tree, why)
			}
		}
	}
}

func (r *run) exitOutcome(status proctree.Status) *pb.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case status.Unknown:
		return &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_LOST, Warnings: []string{"the process that watched this command was killed"}}
	case r.sent[status.Signal]:
		return &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_MANUAL_CANCEL, Signal: status.Signal}
	case status.Signal != "":
		return &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_SIGNAL, Signal: status.Signal}
	}
	return &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_EXIT, ExitCode: int32(status.Code)}
}

func end(tree *proctree.Tree, why cause) *pb.Outcome {
	first := signals.Term
	if why.kill {
		first = signals.Kill
	}
	ending := tree.End(first)
	outcome := &pb.Outcome{Reason: why.reason, Signal: ending.Signal, Warnings: survivorWarnings(ending)}
	if why.why != "" {
		outcome.Warnings = append(outcome.Warnings, why.why)
	}
	return outcome
}

// endLeftovers ends what a command left running, and returns warnings about it.
func endLeftovers(tree *proctree.Tree) []string {
	if isClosed(tree.Gone()) {
		return nil
	}
	select {
	case <-tree.Gone():
		return nil
	case <-time.After(settleTime):
	}
	left := tree.Members()
	warnings := survivorWarnings(tree.End(signals.Term))
	if len(left) == 0 {
		return warnings
	}
	return append(warnings, "ended what the command left running ("+nameProcesses(left)+"): use background to keep it")
}

func survivorWarnings(ending proctree.Ending) []string {
	if len(ending.Survivors) == 0 {
		return nil
	}
	return []string{"still running after SIGKILL: " + nameProcesses(ending.Survivors)}
}

func nameProcesses(processes []proctree.Process) string {
	var names []string
	for _, process := range processes[:min(len(processes), maxNamed)] {
		names = append(names, fmt.Sprintf("%q pid %d", process.Name, process.Pid))
	}
	if more := len(processes) - maxNamed; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, ", ")
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
