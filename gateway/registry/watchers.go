package registry

import (
	"strings"
	"sync"

	pb "github.com/reins/reins/proto/reins/v1"
)

// audience is an agent's conversation, or with no sessionKey all of them.
type audience struct{ agentID, sessionKey string }

// watchers are woken only by events that they may see: each MCP connection is one, and waking it costs two queries.
type watchers struct {
	mu    sync.Mutex
	wakes map[audience]map[chan struct{}]bool
}

// Subscribe returns a channel that fires whenever Events may have more for the same agent and sessionKey, until stop is called.
func (g *Registry) Subscribe(agentID, sessionKey string) (more <-chan struct{}, stop func()) {
	w, who, wake := &g.watchers, audience{agentID, sessionKey}, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wakes[who] == nil {
		w.wakes[who] = map[chan struct{}]bool{}
	}
	w.wakes[who][wake] = true
	return wake, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.wakes[who], wake); len(w.wakes[who]) == 0 {
			delete(w.wakes, who)
		}
	}
}

// everyone is the key of an announcement that may concern any conversation.
const everyone = ""

// conversationOf returns the key that announces a run's events. An agent's id has no slash.
func conversationOf(record *pb.RunRecord) string { return record.AgentId + "/" + record.SessionKey }

func (g *Registry) announceEvents(key string) {
	if g.watchers.wake(key); g.replica != nil {
		g.replica.Announce(eventsTopic, key)
	}
}

func (w *watchers) wake(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if key == everyone {
		for _, wakes := range w.wakes {
			fire(wakes)
		}
		return
	}
	agentID, sessionKey, _ := strings.Cut(key, "/")
	fire(w.wakes[audience{agentID, sessionKey}])
	fire(w.wakes[audience{agentID: agentID}])
}

func fire(wakes map[chan struct{}]bool) {
	for wake := range wakes {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
