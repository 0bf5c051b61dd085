package registry

import (
	"slices"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// Connected implements hosts.Observer: each side learns what the other missed.
func (g *Registry) Connected(link *hosts.Link, runIDs []string) {
	known := make(map[string]bool, len(runIDs))
	for _, id := range runIDs {
		known[id] = true
		if run := g.onHost(link, id); run == nil || run.isOver() {
			// It was given up as lost, or has finished and will ignore this.
			link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Stop{Stop: &pb.Stop{RunId: id}}})
			if run == nil {
				link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Reader{Reader: &pb.Reader{RunId: id}}})
			}
		}
	}
	for _, run := range g.liveOn(link.Host) {
		run.reconcile(link, known[run.ID])
	}
}

func (r *Run) isOver() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state >= ending
}

// onHost returns a live run, unless it is another host's.
func (g *Registry) onHost(link *hosts.Link, id string) *Run {
	if run := g.findLive(id); run != nil && run.Host == link.Host {
		return run
	}
	return nil
}

// Started implements hosts.Observer.
func (g *Registry) Started(link *hosts.Link, started *pb.Started) error {
	run, err := g.reported(link, started.RunId, false)
	if run != nil {
		run.hostStarted(started)
	}
	return err
}

// reported returns the live run that a host speaks of. It returns nil for one that
// has ended here while the host was away, and an error for one that was never the host's.
func (g *Registry) reported(link *hosts.Link, id string, final bool) (*Run, error) {
	run, owed := g.findLive(id), link.Owes(id, final)
	if run == nil && !owed || run != nil && run.Host != link.Host {
		return nil, rpc.Denied("%s reported on the run %.40q, which is not one of its own", link.Host.Name, id)
	}
	return run, nil
}

// Finished implements hosts.Observer.
func (g *Registry) Finished(link *hosts.Link, finished *pb.Finished) error {
	run, err := g.reported(link, finished.RunId, true)
	if err == nil && (run == nil || !run.hostFinished(link, finished)) {
		g.persist(func() error { return g.attachLate(link, finished) }, func() { g.commit(link, finished.RunId) })
	}
	return err
}

// attachLate adds a host's word to a run that was given up as lost. Any other
// result that comes for an ended run is a repeat.
func (g *Registry) attachLate(link *hosts.Link, finished *pb.Finished) error {
	run, err := g.Find(g.ctx, finished.RunId)
	if hosts.IsElsewhere(err) {
		return nil
	} else if run == nil || run.Host != link.Host {
		return err
	}
	select {
	case <-run.done:
	case <-g.ctx.Done():
		return g.ctx.Err()
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.capture != nil || run.record.GetOutcome().GetReason() != pb.ExitReason_EXIT_REASON_LOST || finished.Outcome == nil {
		return nil
	}
	run.amend(func(record *pb.RunRecord) { record.LateOutcome = finished.Outcome })
	if err := g.table.attachLate(run.record, finished.Capture, run.endEntry(pb.AuditKind_AUDIT_KIND_RUN_RECOVERED, run.record, finished.Outcome)); err != nil {
		return err
	}
	run.capture = finished.Capture
	return nil
}

// Gone implements hosts.Observer.
func (g *Registry) Gone(host *hosts.Host, why string) {
	for _, run := range g.liveOn(host) {
		run.hostGone(why)
	}
}

func (g *Registry) liveOn(host *hosts.Host) []*Run {
	if host.Running.Load() == 0 {
		return nil
	}
	return slices.DeleteFunc(g.Live(), func(run *Run) bool { return run.Host != host })
}

// commit lets a host forget a result.
func (g *Registry) commit(link *hosts.Link, id string) {
	link.SendSoon(&pb.LinkResponse{Message: &pb.LinkResponse_Committed{Committed: &pb.Committed{RunIds: []string{id}}}})
}
