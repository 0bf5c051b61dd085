// Command reins-gateway routes commands to hosts and keeps the record of them.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/reins/reins/gateway"
	"github.com/reins/reins/gateway/provision"
	"github.com/reins/reins/services/daemon"
)

func main() {
	if ran, err := provision.Run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", daemon.Gateway, err)
		os.Exit(1)
	} else if ran {
		return
	}
	daemon.Gateway.Main("routes agents' commands to hosts and keeps the record of them.\n"+provision.Usage+"\n", gateway.Serve, gateway.Database)
}
