// Command reins-gateway routes commands to hosts and keeps the record of them.
package main

import (
	"github.com/reins/reins/gateway"
	"github.com/reins/reins/services/daemon"
)

func main() {
	daemon.Gateway.Main("routes agents' commands to hosts and keeps the record of them.", gateway.Serve, gateway.MoveDatabase)
}
