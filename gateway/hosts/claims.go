package hosts

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/identity"
)

// With several replicas, a host and its runs belong to the one that has claimed it, for as long as
// that one lives and the host is not gone. Calls and links that arrive at another are forwarded.

// Elsewhere is the error of a call that has had no effect, and that the replica with the host's claim must answer.
type Elsewhere struct{ Host *Host }

func (e Elsewhere) Error() string {
	return e.Host.Name + " is moving to another replica of the gateway: try again"
}

// GRPCStatus has a code that no other error of the gateway has.
func (e Elsewhere) GRPCStatus() *status.Status { return status.New(codes.Aborted, e.Error()) }

// IsElsewhere reports whether a call is yet to be answered by another replica.
func IsElsewhere(err error) bool {
	_, is := errors.AsType[Elsewhere](err)
	return is
}

// Here returns Elsewhere if another replica has the host.
func (h *Host) Here() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.elsewhere {
		return Elsewhere{h}
	}
	return nil
}

// Held reports whether the host's unfinished runs are in this process.
func (h *Host) Held() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.held
}

// Connected reports whether a host has a link to any replica.
func (s *Server) Connected(host *Host) bool {
	if host.Link() != nil || s.Replica == nil {
		return host.Link() != nil
	}
	claim, _ := s.Replica.Claimed(host.ID.String())
	return claim.Active && claim.Owner != s.Replica.Peer
}

func (s *Server) claimedElsewhere(id identity.ID) bool {
	if s.Replica == nil {
		return false
	}
	claim, taken := s.Replica.Claimed(id.String())
	return taken && claim.Owner != s.Replica.Peer
}

// claimChanged wakes the calls that wait for a host.
func (s *Server) claimChanged(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := s.others[identity.SplitID(name)]
	if host == nil {
		return
	}
	was, is := host.Here() != nil, s.claimedElsewhere(host.ID)
	if host.update(func() { host.elsewhere = is }); was && !is {
		s.expect(host)
	}
}

// expect counts a host's lease afresh, since another replica may just have renewed it.
func (s *Server) expect(host *Host) {
	host.update(func() { host.gone, host.leaseEnd = false, s.leaseFrom(time.Now(), host) })
	host.watch(s.ctx, s.observer)
}

// hold claims a host and takes over its runs, unless another replica has it.
func (s *Server) hold(host *Host) error {
	host.turn.Lock()
	defer host.turn.Unlock()
	if host.Held() {
		if _, gone, _ := host.state(); gone && s.Replica != nil {
			// Or publish could let go of it before its link is accepted.
			s.expect(host)
		}
		return nil
	}
	if ours, err := s.Replica.Claim(host.ID.String()); err != nil {
		return err
	} else if !ours {
		return Elsewhere{host}
	}
	if err := s.observer.Adopt(host); err != nil {
		return err
	}
	host.update(func() { host.held, host.elsewhere = true, false })
	s.expect(host)
	return nil
}

// publish tells the other replicas whether a host is connected, and lets go of one that is gone. Tend repeats what fails.
func (s *Server) publish(host *Host) {
	if s.Replica == nil || s.ctx.Err() != nil {
		return
	}
	host.turn.Lock()
	defer host.turn.Unlock()
	link, gone, _ := host.state()
	switch claim, _ := s.Replica.Claimed(host.ID.String()); {
	case gone && host.Running.Load() == 0 && claim.Owner == s.Replica.Peer:
		host.update(func() { host.held = false })
		_ = s.Replica.Release(host.ID.String())
	case host.Held() && claim.Active != (link != nil):
		_ = s.Replica.SetActive(host.ID.String(), link != nil)
	}
}

// Tend takes over the hosts with unfinished runs that have not found their way to any replica, so that those runs
// end too. Busy returns the ids of the hosts that have such runs. Tend returns when ctx ends.
func (s *Server) Tend(ctx context.Context, busy func(context.Context) ([]string, error)) {
	// A host gets this many looks to redial, after which its link would be forwarded.
	const looks = 3
	unclaimed := map[string]int{}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		// In an outage there is nothing to be done.
		ids, _ := busy(ctx)
		before := unclaimed
		unclaimed = map[string]int{}
		for _, id := range ids {
			if host := s.Find(id); !host.Held() && host.Here() == nil {
				if unclaimed[id] = before[id] + 1; unclaimed[id] >= looks {
					_ = s.hold(host)
				}
			}
		}
		s.mu.Lock()
		all := s.all()
		s.mu.Unlock()
		for _, host := range slices.DeleteFunc(all, func(host *Host) bool { return host.Here() != nil }) {
			s.publish(host)
		}
	}
}
