// Command reins-approver is the service that decides on commands that need approval.
package main

import (
	"github.com/reins/reins/approver"
	"github.com/reins/reins/services/daemon"
)

func main() {
	daemon.Approver.Main("is the approval service of Reins.", approver.Serve, approver.Database)
}
