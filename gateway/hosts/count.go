package hosts

import (
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
)

// CountLinked counts, by kind, the hosts that have a link to this process.
func (s *Server) CountLinked() map[config.Host]int {
	s.mu.Lock()
	all := s.all()
	s.mu.Unlock()
	counts := map[config.Host]int{}
	for _, host := range all {
		switch {
		case host.Link() == nil:
		case host == s.Local:
			counts[config.HostGateway]++
		case host.ID.Role == identity.Sandbox:
			counts[config.HostSandbox]++
		default:
			counts[config.HostNode]++
		}
	}
	return counts
}
