package registry

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/signals"
	"github.com/reins/reins/services/store"
)

// state is where a run is in its life. It only moves down this list.
type state int

const (
	// recording: its row is being written, and the host must not hear of it yet.
	recording state = iota
	// starting: the host has been told, or will be on its next link. It may be asking for approval.
	starting
	running
	// ending: its one result is chosen, and being stored.
	ending
	// ended: the result is stored. A run that was refused has no row any more.
	ended
)

// Run is a stored run. An unfinished one is shared by all who look it up.
type Run struct {
	ID   string
	Host *hosts.Host
	// RequestHash is set for a run with a key.
	RequestHash []byte

	registry *Registry
	// stored says that this is a caller's own copy of a row.
	stored bool
	// arrived is set in the process that took its call.
	arrived time.Time
	// done is closed on reaching ended, started also on reaching running, and settled also once a request for approval is saved.
	settled, started, done chan struct{}

	mu    sync.Mutex
	state state
	// record is replaced, never changed, so that callers may keep it.
	record  *pb.RunRecord
	capture *pb.Capture
	refusal error
	// start is kept until the host confirms it, with the epoch in which it was last sent.
	start     *pb.Start
	sentEpoch uint64
	question  *question
	// announced says that a caller was given it as a session.
	announced bool
	// attached counts the calls that wait on the run, and rejoin is how long it waits for one.
	attached int
	rejoin   *time.Timer
	// reader ends the lossless reader's call. held says that the host keeps output for one.
	reader    *context.CancelCauseFunc
	held      bool
	delivered Delivery
	// shown is how much output a yield showed, and answered how much of that input has followed.
	shown, answered int64
	forgotten       bool
	// secrets is never stored. unaudited gives it an entry if it goes on.
	secrets   redact.Secrets
	unaudited *time.Timer
}

// Record returns the run as it stands. It has an outcome only once that is stored.
func (r *Run) Record() *pb.RunRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record
}

// Done is closed when the run has ended or was refused.
func (r *Run) Done() <-chan struct{} { return r.done }

// AwaitVerdict waits until the command runs, waits for approval or has ended. It fails if it was refused.
func (r *Run) AwaitVerdict(ctx context.Context) error { return r.await(ctx, r.settled) }

// AwaitStart waits until the command runs or has ended. It fails if it was refused.
func (r *Run) AwaitStart(ctx context.Context) error { return r.await(ctx, r.started) }

// AwaitEnd waits until the result is stored. It fails if the run was refused.
func (r *Run) AwaitEnd(ctx context.Context) error { return r.await(ctx, r.done) }

func (r *Run) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusal
}

// amend replaces the record with a changed copy. The caller holds the lock.
func (r *Run) amend(change func(*pb.RunRecord)) {
	r.record = proto.CloneOf(r.record)
	change(r.record)
}

// store is amend for a change that counts only once it is stored, with the other statements. The caller holds the lock.
func (r *Run) store(change func(*pb.RunRecord), with ...store.Statement) error {
	before := r.record
	r.amend(change)
	err := r.registry.table.update(r.record, with...)
	if err != nil {
		r.record = before
	}
	return err
}

// reach closes the channels that are still open. The caller holds the lock, or is the only one that has the run.
func reach(events ...chan struct{}) {
	for _, event := range events {
		select {
		case <-event:
		default:
			close(event)
		}
	}
}

// recorded moves on once the row is stored.
func (r *Run) recorded(start *pb.Start) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.start = starting, start
	if link := r.Host.Link(); link != nil {
		r.offer(link)
	}
}

// offer sends the start to a host that has not heard of it. The caller holds the lock.
func (r *Run) offer(link *hosts.Link) {
	switch {
	case r.sentEpoch == 0 && link.Incarnation != r.record.Incarnation:
		r.refuse(rpc.Unavailable("%s restarted just now and nothing was run: try again", r.Host.Name), nil)
	case r.record.Stop != nil:
		r.finish(&pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_MANUAL_CANCEL}, &pb.Capture{}, nil)
	default:
		// A queued message must not change.
		if r.sentEpoch != 0 {
			r.start = proto.CloneOf(r.start)
		}
		r.start.Incarnation, r.start.Epoch, r.sentEpoch = link.Incarnation, link.Epoch, link.Epoch
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Start{Start: r.start}})
	}
}

// reconcile brings the run in line with a host that has just connected.
func (r *Run) reconcile(link *hosts.Link, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.state != starting && r.state != running, r.sentEpoch == link.Epoch:
	case known:
		r.sendStop(link)
		if r.record.Lossless {
			r.hold(r.held)
		}
	case r.start != nil && (r.sentEpoch == 0 || link.Incarnation == r.record.Incarnation):
		// A host keeps a run until its result is committed, so this one never arrived.
		r.offer(link)
	default:
		r.lose(r.Host.Name + " no longer knows this run: it or the gateway restarted")
	}
}

func (r *Run) hostStarted(started *pb.Started) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.noteVerdict(); r.state == starting {
		r.amend(func(record *pb.RunRecord) {
			record.Pid, record.Cwd = started.Pid, rpc.Text(started.Cwd)
			record.StartedAt = timestamppb.New(record.CreatedAt.AsTime().Add(started.Waited.AsDuration()))
			r.judged(record, started.Ruling)
		})
		if !r.arrived.IsZero() && r.question == nil {
			r.registry.monitor.Started(r.record, time.Since(r.arrived))
		}
		r.auditStartSoon()
		r.state, r.start = running, nil
		reach(r.settled, r.started)
	}
}

// hostFinished reports whether the run took this as its result.
func (r *Run) hostFinished(link *hosts.Link, finished *pb.Finished) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.noteVerdict(); finished.Ruling != nil && r.state == starting {
		r.amend(func(record *pb.RunRecord) { r.judged(record, finished.Ruling) })
	}
	switch {
	case r.state != starting && r.state != running:
		return false
	case finished.Refusal != nil && r.state == starting:
		r.refuse(rpc.FromFailure(finished.Refusal), link)
	case finished.GetOutcome().GetReason() == pb.ExitReason_EXIT_REASON_UNSPECIFIED:
		r.finish(r.lostOutcome(r.Host.Name+" sent no result"), nil, link)
	default:
		r.finish(finished.Outcome, finished.Capture, link)
	}
	return true
}

func (r *Run) hostGone(why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == starting && r.start != nil && r.sentEpoch == 0 {
		r.refuse(r.Host.Away(), nil)
	} else if r.state == starting || r.state == running {
		r.lose(why)
	}
}

func (r *Run) lose(why string) {
	if r.state == starting && r.question != nil && r.question.answer == nil {
		r.refuse(rpc.Unavailable("its host went away while it waited for approval, so nothing ran: send it again"), nil)
		return
	}
	r.finish(r.lostOutcome(why), nil, nil)
}

func (r *Run) lostOutcome(why string) *pb.Outcome {
	age := time.Since(r.record.CreatedAt.AsTime())
	// What a caller has read was printed, so it counts as a gap if the host no longer has it.
	outcome := &pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_LOST, Duration: durationpb.New(age), Warnings: []string{why}, TotalBytes: r.delivered.To}
	if killed := r.Host.OutOfMemory; killed != nil && killed() {
		outcome.Reason, outcome.Signal = pb.ExitReason_EXIT_REASON_OOM, signals.Kill
	}
	return outcome
}

// finish chooses the run's result. The caller holds the lock.
func (r *Run) finish(outcome *pb.Outcome, capture *pb.Capture, from *hosts.Link) {
	record := proto.CloneOf(r.record)
	record.Outcome, record.EndedAt = outcome, timestamppb.Now()
	events := closeApproval(record)
	events = append(events, r.endEntry(pb.AuditKind_AUDIT_KIND_RUN_ENDED, record, outcome))
	r.registry.captured.Add(int64(proto.Size(capture)))
	r.conclude(from, func() error { return r.registry.table.finish(record, capture, events...) }, func() {
		r.record, r.capture = record, capture
	})
}

// refuse ends a run of which nothing was started, and frees its key, unless
// a caller or the approver already knows of it. The caller holds the lock.
func (r *Run) refuse(why error, from *hosts.Link) {
	if r.announced || r.record.Approval != nil {
		r.finish(&pb.Outcome{Reason: pb.ExitReason_EXIT_REASON_DENIED, DenyReason: rpc.ToFailure(why).Message}, &pb.Capture{}, from)
		return
	}
	entry := r.refusalEntry(rpc.ToFailure(why).Message)
	r.conclude(from, func() error { return r.registry.table.delete(r.ID, entry) }, func() { r.refusal = why })
}

// conclude stores an end, and only then tells callers and the host.
func (r *Run) conclude(from *hosts.Link, store func() error, apply func()) {
	if r.question != nil {
		r.question.end()
	} else if r.state == starting && r.arrived.IsZero() {
		// An earlier gateway may have passed on its question.
		defer r.registry.broker.Untidy()
	}
	if r.unaudited != nil {
		r.unaudited.Stop()
	}
	r.state, r.start = ending, nil
	r.registry.persist(r.registry.table.once(r.registry.ctx, r.ID, store), func() {
		r.mu.Lock()
		apply()
		r.state = ended
		idle := r.attached == 0
		if idle && r.held && r.rejoin == nil {
			r.hold(false)
		}
		record, refusal := r.record, r.refusal
		r.mu.Unlock()
		r.registry.ended(r, idle)
		r.registry.monitor.Ended(record, refusal)
		// Nothing else closes these once the run is ending.
		reach(r.settled, r.started, r.done)
		if from != nil {
			r.registry.commit(from, r.ID)
		}
	})
}

// Stop has the host end the run, now or on its next link. It does not wait.
func (r *Run) Stop(order *pb.Stop) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state >= ending || r.record.Stop != nil && (r.record.Stop.Kill || !order.Kill) {
		return
	}
	r.amend(func(record *pb.RunRecord) { record.Stop = &pb.Stop{RunId: r.ID, Kill: order.Kill, Why: order.Why} })
	if r.state == recording {
		return
	}
	if link := r.Host.Link(); link != nil {
		r.sendStop(link)
	}
	if err := r.registry.table.update(r.record); err != nil {
		r.logError("could not store an order to stop", err)
	}
}

func (r *Run) sendStop(link *hosts.Link) {
	if r.record.Stop != nil {
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Stop{Stop: r.record.Stop}})
	}
}

// Yield makes a run a session, which outlives its caller. It
// reports false if the run is ending, and so has a result to wait for.
func (r *Run) Yield() (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != starting && r.state != running {
		return false, nil
	}
	if !r.record.Session {
		if err := r.store(func(record *pb.RunRecord) { record.Session = true }); err != nil {
			return false, err
		}
	}
	r.announced = true
	return true, nil
}
