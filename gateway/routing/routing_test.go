package routing

import (
	"testing"

	"github.com/reins/reins/services/config"
)

func TestDecide(t *testing.T) {
	const auto, sandbox, gateway, node, refused = config.HostAuto, config.HostSandbox, config.HostGateway, config.HostNode, config.Host("")
	for _, row := range []struct {
		configured config.Host
		mode       config.SandboxMode
		request    Request
		want       config.Host
		warnings   int
	}{
		{auto, config.SandboxOff, Request{}, gateway, 0},
		{auto, config.SandboxOff, Request{Host: sandbox}, refused, 0},
		{auto, config.SandboxOff, Request{Node: "n"}, node, 0},
		{auto, config.SandboxOff, Request{Host: gateway, Node: "n"}, gateway, 1},
		{auto, config.SandboxOff, Request{Elevated: true}, gateway, 1},
		{auto, config.SandboxAll, Request{Host: auto}, sandbox, 0},
		{auto, config.SandboxAll, Request{Elevated: true}, refused, 0},
		{auto, config.SandboxAll, Request{Host: gateway}, refused, 0},
		{auto, config.SandboxAll, Request{Node: "n"}, refused, 0},
		{auto, config.SandboxNonMain, Request{SessionKey: "main"}, gateway, 0},
		{auto, config.SandboxNonMain, Request{SessionKey: "other"}, sandbox, 0},
		{node, config.SandboxOff, Request{}, node, 0},
		{node, config.SandboxOff, Request{Host: gateway}, refused, 0},
		{gateway, config.SandboxOff, Request{Node: "n"}, refused, 0},
	} {
		route, err := Decide(&config.Agent{SandboxMode: row.mode, Exec: config.Exec{Host: row.configured}}, row.request)
		if route.Host != row.want || (err != nil) != (row.want == refused) || len(route.Warnings) != row.warnings {
			t.Errorf("%+v: got %+v, %v", row, route, err)
		}
	}
}
