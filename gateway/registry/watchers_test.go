package registry

import (
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestAnEventWakesOnlyThoseWhoMaySeeIt(t *testing.T) {
	g := &Registry{watchers: watchers{wakes: map[audience]map[chan struct{}]bool{}}}
	for who, want := range map[audience]int{{"a", "x/y"}: 1, {"a", ""}: 1, {"a", "x"}: 0, {"b", "x/y"}: 0, {"b", ""}: 0} {
		more, stop := g.Subscribe(who.agentID, who.sessionKey)
		if g.announceEvents(conversationOf(&pb.RunRecord{AgentId: "a", SessionKey: "x/y"})); len(more) != want {
			t.Errorf("%v was woken %d times", who, len(more))
		}
		if g.announceEvents(everyone); len(more) != 1 {
			t.Errorf("%v missed what concerns everyone", who)
		}
		stop()
	}
	if len(g.watchers.wakes) != 0 {
		t.Errorf("left behind: %v", g.watchers.wakes)
	}
}
