package httpdoor

import (
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxSessions bounds an agent's MCP sessions, since many clients never end theirs.
const maxSessions = 1024

// sessions makes room for an agent's new MCP session by ending the one that it has used least lately.
// A client that comes back to that gets 404, on which MCP has it begin a new one.
type sessions struct {
	server *mcp.Server

	mu sync.Mutex
	// usedAt is by agent and session. It may still list some that have ended.
	usedAt map[string]map[string]time.Time
}

func (s *sessions) used(agent, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.usedAt[agent][id]; known {
		s.usedAt[agent][id] = time.Now()
	}
}

func (s *sessions) began(agent, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usedAt[agent] == nil {
		s.usedAt[agent] = map[string]time.Time{}
	}
	listed := s.usedAt[agent]
	if listed[id] = time.Now(); len(listed) <= maxSessions {
		return
	}
	var live []*mcp.ServerSession
	s.usedAt[agent] = map[string]time.Time{}
	for session := range s.server.Sessions() {
		if at, own := listed[session.ID()]; own {
			live, s.usedAt[agent][session.ID()] = append(live, session), at
		}
	}
	if len(live) > maxSessions {
		stalest := slices.MinFunc(live, func(a, b *mcp.ServerSession) int { return listed[a.ID()].Compare(listed[b.ID()]) })
		delete(s.usedAt[agent], stalest.ID())
		go stalest.Close() //nolint:errcheck // It waits for the session's calls, and ends it either way.
	}
}
