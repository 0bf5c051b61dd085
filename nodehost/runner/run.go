package runner

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/nodehost/inputwait"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/spool"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/signals"
)

const (
	// persistAfter spares quick commands the disk.
	persistAfter = 250 * time.Millisecond
	// settleTime lets what is about to exit anyway, such as `> >(tee log)`, finish.
	settleTime = 100 * time.Millisecond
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
	// reports are repeated on each new link. The runner's lock guards them.
	reports []*pb.LinkRequest

	// launched is closed once process is set, or never will be.
	launched chan struct{}
	stops    chan cause

	mu sync.Mutex
	// process is nil before the start and after the end.
	process *process
	// sent lists the signals that were delivered on request.
	sent map[string]bool
}

func newRun(runner *Runner, start *pb.Start) *run {
	file := runner.spool.Create(start.RunId, spool.Limits{Run: start.RunOutputBytes, Host: start.HostOutputBytes})
	file.Hold(start.Lossless)
	log, _ := file.Log()
	return &run{runner: runner, id: start.RunId, file: file, log: log, launched: make(chan struct{}), stops: make(chan cause, 1)}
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
	if r.process == nil || r.process.inlet == nil || r.process.stdin.justFed() {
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

func (r *run) execute(start *pb.Start, refusal error) {
	finished := &pb.Finished{RunId: r.id}
	began := time.Now()
	var process *process
	if refusal == nil {
		process, refusal = r.runner.launch(start, r.log)
	}
	if refusal != nil {
		close(r.launched)
		r.file.Close()
		finished.Refusal = rpc.ToFailure(refusal)
		r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Finished{Finished: finished}})
		return
	}
	r.setProcess(process)
	close(r.launched)
	started := &pb.Started{RunId: r.id, Pid: int32(process.tree.Pid()), Cwd: []byte(process.dir)}
	r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Started{Started: started}})

	start.Command, start.Input, start.Launch = nil, nil, nil // a long run need not hold these
	outcome := r.supervise(process.tree, start.Timeout.AsDuration(), start.AwaitTree)
	outcome.Duration = durationpb.New(time.Since(began))
	r.setProcess(nil)
	r.log.Drain()
	screen := process.close()
	outcome.Warnings = append(outcome.Warnings, process.warnings...)
	r.file.Close()

	var err error
	if finished.Capture, err = r.log.Capture(start.CaptureBytes); err != nil {
		outcome.Warnings = append(outcome.Warnings, rpc.Text("the output could not be read back: "+err.Error()))
	} else {
		finished.Capture.Screen = screen
	}
	outcome.TotalBytes = finished.Capture.GetIndex().GetTotal()
	finished.Outcome = outcome
	r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Finished{Finished: finished}})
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
