// Package routing decides where a command runs. It is pure, and never falls
// back from one host to another.
package routing

import (
	"cmp"
	"fmt"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// NoWorker ends a conversation's placement.
const NoWorker = "off"

// Request is what a call says about its place.
type Request struct {
	SessionKey string
	// Host is empty or auto when the call leaves it open.
	Host     config.Host
	Node     string
	Elevated bool
	// Confined says that the credential or the launch requires a sandbox.
	Confined bool
	// Channel and Sender are set for a call from a chat.
	Channel, Sender string
	// Conversation is what /exec has set, or nil. Its host takes the place of the configured one.
	Conversation *pb.Conversation
}

// Route is where a command runs.
type Route struct {
	// Host is never auto.
	Host config.Host
	// Node says which node, in any form that Select takes.
	Node string
	// Worker says that the conversation is placed on that node, and has sessions there.
	Worker bool
	// Elevated says that it has left a sandbox.
	Elevated bool
	Warnings []string
}

// Decide returns the kind of host for a call, whether or not one is there.
func Decide(agent *config.Agent, request Request) (Route, error) {
	asked := request.Host
	if asked == "" {
		asked = config.HostAuto
	}
	if asked == config.HostAuto && request.Node != "" {
		asked = config.HostNode
	}
	if request.Confined {
		return confine(asked, request)
	}
	sandboxed := agent.SandboxMode == config.SandboxAll ||
		agent.SandboxMode == config.SandboxNonMain && request.SessionKey != identity.DefaultName
	if sandboxed && request.Elevated && asked == config.HostGateway && agent.Exec.Host != config.HostNode {
		asked = config.HostAuto // That is where elevated leads.
	}
	var route Route
	configured, source := agent.Exec.Host, "tools.exec.host"
	if placed := config.Host(request.Conversation.GetHost()); placed != "" {
		if (sandboxed && configured == config.HostAuto || configured == config.HostSandbox) && placed != config.HostSandbox {
			return route, rpc.Denied("/exec host=%s is refused: this conversation runs in a sandbox", placed)
		}
		configured, source = placed, "the conversation's host (/exec)"
	}
	switch {
	case configured != config.HostAuto && asked != config.HostAuto && asked != configured:
		return route, rpc.Denied("host %q is refused: %s is %q, and a call can't change that", asked, source, configured)
	case configured != config.HostAuto:
		route.Host = configured
	case sandboxed && asked != config.HostAuto && asked != config.HostSandbox:
		return route, rpc.Denied("host %q is refused: this conversation runs in a sandbox (sandbox.mode is %q)", asked, agent.SandboxMode)
	case sandboxed:
		route.Host = config.HostSandbox
	case asked == config.HostAuto:
		route.Host = config.HostGateway
	default:
		route.Host = asked
	}
	if route.Host == config.HostNode {
		route.Node = cmp.Or(request.Node, request.Conversation.GetNode(), agent.Exec.Node)
	}
	switch worker := cmp.Or(request.Conversation.GetWorker(), agent.Exec.Worker); {
	case worker == "" || strings.EqualFold(worker, NoWorker):
	case route.Host == config.HostSandbox && request.Conversation.GetWorker() != "":
		return Route{}, rpc.Denied("/exec worker= is refused: this conversation runs in a sandbox")
	case route.Host == config.HostSandbox:
	case asked == config.HostGateway:
		return Route{}, rpc.Denied("host %q is refused: this conversation is placed on the worker %q", asked, worker)
	case request.Node == "" || strings.EqualFold(request.Node, worker):
		route.Host, route.Node, route.Worker = config.HostNode, worker, true
	}
	if request.Node != "" && route.Host != config.HostNode {
		route.Warnings = append(route.Warnings, fmt.Sprintf("node was ignored, because host is %q", route.Host))
	}
	if route.Host == config.HostSandbox {
		var err error
		if route.Host, err = elevate(agent, request); err != nil {
			return Route{}, err
		} else if route.Host == config.HostSandbox && !sandboxed && configured != config.HostSandbox {
			return Route{}, rpc.Unavailable("host sandbox is refused: this conversation has none, so set sandbox.mode")
		}
		route.Elevated = route.Host != config.HostSandbox
	} else if request.Elevated {
		route.Warnings = append(route.Warnings, "elevated was ignored: it leaves a sandbox, and this conversation has none")
	}
	return route, nil
}
