package routing

import (
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// Over every combination, a command that should be in a sandbox leaves it only by a permitted elevation.
func TestOnlyElevationLeavesASandbox(t *testing.T) {
	hosts := []config.Host{config.HostAuto, config.HostSandbox, config.HostGateway, config.HostNode}
	modes := []config.SandboxMode{config.SandboxOff, config.SandboxNonMain, config.SandboxAll}
	left := 0
	for n := range 4 * 4 * 4 * 3 << 9 {
		pick := func(count int) int { choice := n % count; n /= count; return choice }
		either := func(text string) string { return []string{"", text}[pick(2)] }
		agent := &config.Agent{SandboxMode: modes[pick(3)], Elevated: config.Elevated{Enabled: pick(2) == 1, AllowFrom: []map[string][]string{{"chat": {"known"}}}}}
		agent.Exec.Host = hosts[pick(4)]
		request := Request{
			SessionKey: "main" + either("-not"), Host: hosts[pick(4)], Node: either("n"), Elevated: pick(2) == 1, Confined: pick(2) == 1,
			Channel: either("chat"), Sender: either("known"),
			Conversation: &pb.Conversation{Host: []string{"", "sandbox", "gateway", "node"}[pick(4)], Worker: either("w"), Elevated: pick(2) == 1},
		}
		active := agent.SandboxMode == config.SandboxAll || agent.SandboxMode == config.SandboxNonMain && request.SessionKey != "main"
		belongs := agent.Exec.Host == config.HostSandbox || active && agent.Exec.Host == config.HostAuto
		permitted := (request.Elevated || request.Conversation.Elevated) && agent.Elevated.Enabled && (request.Channel == "" || request.Sender != "")
		route, err := Decide(agent, request)
		switch {
		case err != nil || route.Host == config.HostSandbox:
		case request.Confined || belongs && (!permitted || route.Host != config.HostGateway):
			t.Fatalf("%+v with %+v went to %s", request, agent, route.Host)
		case belongs:
			left++
		}
	}
	if left == 0 {
		t.Error("elevated never left a sandbox")
	}
}
