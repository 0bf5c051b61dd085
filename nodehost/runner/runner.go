// Package runner is system.run: it checks the host's own policy, runs a command,
// holds its output and reports how it ended. It knows nothing about yielding,
// sessions or routing, nor about the link that carries its messages.
package runner

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/nodehost/direct"
	"github.com/reins/reins/nodehost/owner"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/nodehost/snapshot"
	"github.com/reins/reins/nodehost/spool"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// Config is what a Runner depends on.
type Config struct {
	// Name is how errors refer to this host, as in "on the gateway host".
	Name string
	// ID is its identity, which tickets name.
	ID string
	// Home is the state folder, with the approvals file.
	Home string
	// ApproverKey returns the key that signs tickets.
	ApproverKey func() (ed25519.PublicKey, error)
	Log         hclog.Logger
	// Dir holds output and long scripts.
	Dir       string
	Env       []string
	Umask     uint32
	Shell     shell.Shell
	Launcher  *proctree.Launcher
	Approvals *config.File[*config.Approvals]
	// Settings is a node's own reins.json, and nil on the gateway's host.
	Settings *config.File[*config.Config]
	// SentApprovals, in a sandbox, reads the file that comes with a start. Approvals then counts for nothing.
	SentApprovals func([]byte) (*config.Approvals, error)
	// Localize, on a node or in a sandbox, replaces the gateway's settings in a start with the host's own.
	Localize func(*pb.Start) error
	// GuardedDirs, in a sandbox, are on disks that no command may fill.
	GuardedDirs []string
	// RemotePolicy lets the gateway's operators change the approvals file.
	RemotePolicy bool
	// Pool is that of a node that is a pod. Its allow-always rules are grants, which come with each start.
	Pool string
	// Owner, on a node, puts requests to whoever is at the device.
	Owner *owner.Desk
	// Snapshots is nil where commands don't see the start-up files.
	Snapshots *snapshot.Source
}

// Runner holds each run from its start until its result is committed.
type Runner struct {
	Config
	// Incarnation tells this runner from those before it, whose runs it does not know.
	Incarnation string

	granted granted
	starter *direct.Starter
	uses    *approvalsfile.Recorder
	spool   *spool.Spool
	scripts string
	active  sync.WaitGroup
	// idle fires some time after the last run.
	idle *time.Timer
	// warning is held by Warn.
	warning sync.Mutex

	mu   sync.Mutex
	runs map[string]*run
	// report is nil while there is no link.
	report *rpc.Outbox[pb.LinkRequest]
	closed bool
}

// New takes over the output that an earlier incarnation left.
func New(config Config) (*Runner, error) {
	files, err := spool.Open(filepath.Join(config.Dir, "output"))
	if err != nil {
		return nil, err
	}
	scripts := filepath.Join(config.Dir, "scripts")
	if err := errors.Join(os.RemoveAll(scripts), os.Mkdir(scripts, 0o700)); err != nil {
		return nil, err
	}
	uses := approvalsfile.NewRecorder(config.Home, func(err error) { config.Log.Warn("could not note when rules were last used", "error", err) })
	idle := time.AfterFunc(math.MaxInt64, releaseMemory)
	return &Runner{
		Config: config, Incarnation: rand.Text(), starter: direct.New(config.Shell, config.Launcher),
		idle: idle, uses: uses, spool: files, scripts: scripts, runs: map[string]*run{},
	}, nil
}

const releaseAfter = 5 * time.Second

// releaseMemory gives a flood's buffers back, which Go alone takes minutes to do. Pools need two collections.
func releaseMemory() {
	runtime.GC()
	debug.FreeOSMemory()
}

// RunIDs lists the runs whose result is not committed.
func (r *Runner) RunIDs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.runs))
}

// Attach posts all that the gateway may have missed, and then whatever happens next. Nil detaches.
func (r *Runner) Attach(report *rpc.Outbox[pb.LinkRequest]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report = report; report == nil {
		return
	}
	for _, run := range r.runs {
		for _, message := range run.reports {
			report.Post(message)
		}
	}
}

func (r *Runner) tell(run *run, message *pb.LinkRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run.reports = append(run.reports, message)
	switch {
	case r.report == nil:
	case run.unattended && message.GetStarted() != nil:
		r.report.PostSoon(message)
	default:
		r.report.Post(message)
	}
}

// retract stops repeating a question that has had its answer.
func (r *Runner) retract(run *run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run.reports = nil
}

// Start runs a command unless it was started before. With a refusal it reports that in its place.
func (r *Runner) Start(start *pb.Start, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs[start.RunId] != nil {
		return
	}
	run := newRun(r, start)
	r.runs[run.id] = run
	if r.closed {
		// This ends at once, and Close may already be waiting.
		go run.execute(start, rpc.Unavailable("%s is shutting down", r.Name))
		return
	}
	r.active.Go(func() { run.execute(start, refusal) })
}

func (r *Runner) find(id string) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[id]
}

// Stop ends a run's tree at the gateway's request.
func (r *Runner) Stop(stop *pb.Stop) {
	if run := r.find(stop.RunId); run != nil {
		run.stop(cause{reason: pb.ExitReason_EXIT_REASON_MANUAL_CANCEL, kill: stop.Kill, why: stop.Why})
	}
}

// Abandon ends every command as lost, for the given reason. A run that waits for
// approval has no process to end, so it waits on unless the host is closing.
func (r *Runner) Abandon(why string) {
	r.mu.Lock()
	runs, closed := slices.Collect(maps.Values(r.runs)), r.closed
	r.mu.Unlock()
	for _, run := range runs {
		if run.asking.Load() && !closed {
			continue
		}
		run.stop(cause{reason: pb.ExitReason_EXIT_REASON_LOST, why: why})
		run.file.Hold(false)
	}
}

// Close refuses new runs, and returns when the others have ended.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Abandon(r.Name + " shut down")
	r.active.Wait()
	r.uses.Close()
}

// Commit forgets a result that the gateway has stored, and its output if that went with it.
func (r *Runner) Commit(id string) {
	r.mu.Lock()
	run := r.runs[id]
	var finished *pb.Finished
	if run != nil && len(run.reports) > 0 {
		finished = run.reports[len(run.reports)-1].GetFinished()
	}
	if finished != nil {
		delete(r.runs, id)
		r.idle.Reset(releaseAfter)
	}
	r.mu.Unlock()
	switch {
	case finished == nil:
	case finished.Refusal != nil || output.Whole(finished.Capture):
		r.spool.Remove(run.file)
	default:
		r.spool.Retire(run.file)
	}
}

// Hold says whether a run has a lossless reader.
func (r *Runner) Hold(reader *pb.Reader) {
	if file := r.spool.Find(reader.RunId); file != nil {
		file.Hold(reader.Attached)
	}
}

// Expire deletes output that has been finished for longer than retention.
func (r *Runner) Expire(retention time.Duration) { r.spool.Expire(time.Now().Add(-retention)) }

// OutputBytes is the size of the output on disk.
func (r *Runner) OutputBytes() int64 { return r.spool.Used() }
