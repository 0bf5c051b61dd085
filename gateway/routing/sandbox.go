package routing

import (
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
)

// confine routes a call that requires a sandbox, whatever the settings say.
func confine(asked config.Host, request Request) (Route, error) {
	if request.Elevated {
		return Route{}, rpc.Denied("elevated is refused: this caller must stay in a sandbox")
	} else if asked != config.HostAuto && asked != config.HostSandbox {
		return Route{}, rpc.Denied("host %q is refused: this caller must stay in a sandbox", asked)
	}
	return Route{Host: config.HostSandbox}, nil
}

// MayElevate refuses a call that may not leave its sandbox. Channel is empty unless it comes from one.
func MayElevate(agent *config.Agent, channel, sender string) error {
	if !agent.Elevated.Enabled {
		return rpc.Denied("elevated is refused: tools.elevated.enabled must be true, and not turned off for this agent")
	} else if channel+sender != "" && !agent.Elevated.Admits(channel, sender) {
		return rpc.Denied("elevated is refused: tools.elevated.allowFrom does not list the sender %.70q of the channel %.70q", sender, channel)
	}
	return nil
}

// elevate takes a sandboxed call to the gateway, if the call or its conversation asks for that.
func elevate(agent *config.Agent, request Request) (host config.Host, err error) {
	err = MayElevate(agent, request.Channel, request.Sender)
	switch {
	case request.Elevated && request.Host == config.HostSandbox:
		return "", rpc.Invalid("elevated leaves the sandbox, so it does not go with host sandbox")
	case request.Elevated:
		return config.HostGateway, err
	// Another sender in an elevated conversation stays inside.
	case request.Conversation.GetElevated() && request.Host != config.HostSandbox && err == nil:
		return config.HostGateway, nil
	}
	return config.HostSandbox, nil
}
