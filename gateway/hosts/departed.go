package hosts

import (
	"maps"
	"time"

	"github.com/reins/reins/services/identity"
)

// departed reports whether a host is a node that has been removed from its pool.
func (s *Server) departed(host *Host) bool {
	return host != s.Local && host.ID.Role == identity.Node && s.Members.Get(host.ID.Name) == nil
}

// leaseFrom returns the end of a lease that began at a time. Nobody waits for a departed node.
func (s *Server) leaseFrom(began time.Time, host *Host) time.Time {
	if s.departed(host) {
		return began.Add(-endingTime)
	}
	return began.Add(s.Settings().Gateway.HostGrace)
}

// Patience is how long a host can be away before its runs are lost.
func (s *Server) Patience() time.Duration { return s.Settings().Gateway.HostGrace + endingTime }

// ForgetDeparted frees the hosts of departed nodes, once their runs have ended and their claims are released.
func (s *Server) ForgetDeparted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.others, func(_ identity.ID, host *Host) bool {
		link, gone, _ := host.state()
		claimed := false
		if s.Replica != nil {
			_, claimed = s.Replica.Claimed(host.ID.String())
		}
		return gone && link == nil && !claimed && host.Running.Load() == 0 && s.departed(host)
	})
}
