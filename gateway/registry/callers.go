package registry

import (
	pb "github.com/reins/reins/proto/reins/v1"
)

// Attach counts a call that waits on the run, until Detach. The exit event is
// held back meanwhile, since that call may collect the result.
func (r *Run) Attach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attached++
}

// Detach ends a foreground command that nobody can come back for.
func (r *Run) Detach() {
	r.mu.Lock()
	r.attached--
	idle := r.attached == 0 && r.state == ended
	r.mu.Unlock()
	if idle {
		r.registry.release(r)
	} else {
		r.stopIfAbandoned()
	}
}

func (r *Run) stopIfAbandoned() {
	r.mu.Lock()
	abandoned := r.attached == 0 && !r.record.Session && !r.record.Idempotent
	r.mu.Unlock()
	// A caller that the gateway's own shutdown cut off may come back.
	if abandoned && r.registry.ctx.Err() == nil {
		r.Stop(false)
	}
}

// AddReader has the host hold output for a lossless reader, until the returned function is called.
func (r *Run) AddReader() (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A start in flight holds the output by itself.
	if r.readers++; r.start == nil {
		r.sendReaders()
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.readers--; !r.hasWholeCapture() && r.registry.ctx.Err() == nil {
			r.sendReaders()
		}
	}
}

func (r *Run) sendReaders() {
	if link := r.Host.Link(); link != nil {
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Reader{Reader: &pb.Reader{RunId: r.ID, Attached: r.readers > 0}}})
	}
}

// Cursor returns where the last poll ended.
func (r *Run) Cursor() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cursor
}

// Delivered notes how far a caller has read, and whether it has the result.
func (r *Run) Delivered(cursor int64, result bool) {
	r.mu.Lock()
	news := cursor > r.cursor || result && !r.collected
	r.cursor, r.collected = max(r.cursor, cursor), r.collected || result
	r.mu.Unlock()
	if !news {
		return
	}
	// Should this fail, the caller is told again, which is better than failing its call.
	if err := r.registry.table.delivered(r.ID, cursor, result); err != nil {
		r.registry.log.Error("could not store a poll's cursor", "run", r.ID, "error", err)
	}
}

// Forgotten reports whether the run was cleared.
func (r *Run) Forgotten() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.forgotten
}

// Forget hides a finished run and deletes its output on the host. The record
// stays, so that its key can't run the command again.
func (r *Run) Forget() error {
	if err := r.registry.table.forget(r.ID); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten = true
	if link := r.Host.Link(); link != nil {
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Committed{Committed: &pb.Committed{RunIds: []string{r.ID}}}})
		link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_DiscardOutput{DiscardOutput: r.ID}})
	}
	return nil
}
