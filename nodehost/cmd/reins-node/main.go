// Command reins-node is the host: it runs commands for a gateway.
package main

import (
	"github.com/reins/reins/nodehost"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/services/daemon"
)

func main() {
	proctree.RunHelper()
	daemon.Host.Main("runs commands for a Reins gateway.", nodehost.Serve)
}
