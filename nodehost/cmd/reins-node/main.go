// Command reins-node is the host: it runs commands for a gateway.
package main

import (
	"github.com/reins/reins/nodehost"
	"github.com/reins/reins/services/transfer"
)

func main() {
	nodehost.Shield()
	transfer.RunHelper()
	nodehost.Main()
}
