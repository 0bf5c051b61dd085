package registry

import (
	"context"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// A foreground caller that was cut off has this long to rejoin with its key.
const (
	rejoinAfterRestart = 30 * time.Second
	// rejoinAfterDrop is only for remote callers: a local connection drops when its program has gone.
	rejoinAfterDrop = 10 * time.Second
)

// Attach counts a call that waits on the run, until Detach. The exit event is
// held back meanwhile, since that call may collect the result.
func (r *Run) Attach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attached++
}

// Detach is the end of such a call.
func (r *Run) Detach() {
	r.mu.Lock()
	r.attached--
	idle, over, mayRejoin := r.attached == 0, r.state == ended, r.record.Resumable && r.record.Remote
	r.mu.Unlock()
	switch {
	case !idle:
	case over:
		r.registry.release(r)
	case mayRejoin:
		r.awaitRejoin(rejoinAfterDrop)
	default:
		r.abandon()
	}
}

func (r *Run) awaitRejoin(patience time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rejoin != nil {
		r.rejoin.Stop()
	}
	r.rejoin = time.AfterFunc(patience, r.abandon)
}

// abandon settles a run that no call waits on: its output is no longer held, and
// unless it is a session it becomes one if it has an idempotency key, or else ends.
func (r *Run) abandon() {
	r.mu.Lock()
	// A caller that the gateway's own shutdown cut off may come back.
	unwanted := r.attached == 0 && r.registry.ctx.Err() == nil
	if unwanted && r.held {
		r.hold(false)
	}
	unwanted, keyed, listable := unwanted && !r.announced, r.record.Idempotent, !r.record.Synchronous
	r.mu.Unlock()
	if unwanted && !keyed {
		r.Stop(&pb.Stop{Why: "its caller disconnected"})
	} else if unwanted && listable {
		if _, err := r.Yield(); err != nil {
			r.registry.log.Error("could not list an abandoned run", "run", r.ID, "error", err)
		}
	}
}

// TakeReader makes the caller the run's one lossless reader, for which the host
// holds output. The context ends if another takes over; done must be called.
func (r *Run) TakeReader(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reader != nil && r.state != ended {
		(*r.reader)(rpc.Conflict("another caller with the same key took over this run's output"))
	}
	if r.reader = &cancel; !r.held {
		r.hold(true)
	}
	return ctx, func() {
		cancel(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.reader == &cancel {
			// While the run goes on, abandon decides when the reader has gone for good.
			if r.reader = nil; r.state >= ending && r.registry.ctx.Err() == nil {
				r.hold(false)
			}
		}
	}
}

// hold tells the host whether to keep unread output. The caller holds the lock.
func (r *Run) hold(held bool) {
	r.held = held
	if link := r.Host.Link(); link != nil && !r.hasWholeCapture() {
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Reader{Reader: &pb.Reader{RunId: r.ID, Attached: held}}})
	}
}

// Delivery is what a call has handed to its caller.
type Delivery struct {
	// Key names the call, so that a repeat reads from the same place.
	Key      string
	From, To int64
	// Result says that it had the run's end.
	Result bool
}

// Cursor returns where a poll starts: where the last one ended, or where it began if it had this key.
func (r *Run) Cursor(key string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key != "" && key == r.delivered.Key {
		return r.delivered.From
	}
	return r.delivered.To
}

// Delivered notes how far a caller has read, and whether it has the result.
func (r *Run) Delivered(delivery Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delivery.To <= r.delivered.To && (!delivery.Result || r.delivered.Result) {
		return
	}
	delivery.To, delivery.Result = max(delivery.To, r.delivered.To), delivery.Result || r.delivered.Result
	r.delivered = delivery
	// Should this fail, the caller is told again, which is better than failing its call.
	if err := r.registry.table.delivered(r.ID, delivery); err != nil {
		r.registry.log.Error("could not store a poll's cursor", "run", r.ID, "error", err)
	}
}

// Shown notes how much output a yield has shown, which leaves the cursor alone.
func (r *Run) Shown(total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shown = total
}

// Fed notes that the command was sent input.
func (r *Run) Fed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = r.shown
}

// Answered returns how much output was shown and then answered, as a prompt is. No pattern waits for that.
func (r *Run) Answered() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answered
}

// Forgotten reports whether the run was cleared.
func (r *Run) Forgotten() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.forgotten
}

// Forget hides a finished run from its agent. The record stays, so that its key can't run the
// command again, and so does the output, so that no agent can remove what people may want to see.
func (r *Run) Forget() error {
	if err := r.registry.table.forget(r.ID); err != nil {
		return err
	}
	r.mu.Lock()
	r.forgotten = true
	r.mu.Unlock()
	return nil
}
