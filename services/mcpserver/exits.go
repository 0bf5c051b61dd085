package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
)

const (
	rewatchAfter = time.Second
	// maxMentions bounds the exits that one result names, and maxTold those remembered as told.
	maxMentions = 10
	maxTold     = 64
)

// connection is one client, and the exits that its model has yet to hear of.
type connection struct {
	session    *mcp.ServerSession
	sessionKey string

	mu      sync.Mutex
	untold  []*pb.Run
	unnamed int
	// told lists runs whose end a result has shown, as their event may still be on its way.
	told []string
}

// watch follows the conversation's events, across restarts of the gateway, until ctx ends.
func (c *connection) watch(ctx context.Context, gateway Gateway) {
	for cursor := int64(0); ; {
		_ = gateway.Watch(ctx, &pb.WatchEventsRequest{SessionKey: c.sessionKey, Cursor: new(cursor)}, func(event *pb.WatchEventsResponse) error {
			if cursor = event.Cursor; event.GetExited() != nil && c.note(event.GetExited()) {
				//nolint:staticcheck // Logging is deprecated only after lastWithSessions.
				_ = c.session.Log(ctx, &mcp.LoggingMessageParams{Level: "notice", Logger: "exec.exited", Data: runview.ExitOf(event.GetExited())})
			}
			return nil
		})
		select {
		case <-time.After(rewatchAfter):
		case <-ctx.Done():
			return
		}
	}
}

// note reports whether an exit is news.
func (c *connection) note(run *pb.Run) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case slices.Contains(c.told, run.RunId):
		return false
	case len(c.untold) == maxMentions:
		c.unnamed++
	default:
		c.untold = append(c.untold, run)
	}
	return true
}

// news returns lines to add to a result, which itself shows the end of the run with the given id, if any.
func (c *connection) news(shown string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shown != "" {
		c.told = append(c.told[max(0, len(c.told)+1-maxTold):], shown)
	}
	var text strings.Builder
	for _, run := range c.untold {
		if run.RunId != shown {
			fmt.Fprintf(&text, "\n[Meanwhile session %s (%s) ended. %s Poll it for its output.]",
				run.RunId, runview.OneLine(cmp.Or(run.Title, run.Command), 60), runview.Summary(run))
		}
	}
	if c.unnamed > 0 {
		fmt.Fprintf(&text, "\n[So did %d more: see process list.]", c.unnamed)
	}
	c.untold, c.unnamed = nil, 0
	return text.String()
}
