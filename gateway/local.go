package gateway

import (
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/provision"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// localHost returns the host of host=gateway.
func localHost(dir home.Dir) *hosts.Host {
	host := &hosts.Host{ID: identity.ID{Role: identity.Node, Name: identity.Local}, Name: "the gateway host", Remedy: "see `reins status`"}
	switch {
	case !daemon.HasHost() || daemon.Apart() && !provision.HasHost():
		host.Barred = rpc.Denied("this gateway runs no commands on its own machine (host=gateway): use a sandbox or a node")
	case !daemon.Apart():
		host.Alive = func() bool { return daemon.Host.Running(dir) }
	}
	if !daemon.Supervised(dir) {
		host.Remedy += ", and start it with `reins up`"
	}
	return host
}
