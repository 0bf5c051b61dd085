package nodehost

import (
	"sync/atomic"

	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/metrics"
)

// expose adds a host's metrics.
func expose(set *metrics.Set, commands *runner.Runner, linked *atomic.Bool) {
	if set == nil {
		return
	}
	set.Gauge("node_link_up", "1 while the host has a link to its gateway.", func() float64 { return metrics.Bool(linked.Load()) })
	set.Gauge("node_runs", "Runs whose result the gateway has yet to store.", func() float64 { return float64(len(commands.RunIDs())) })
	set.Gauge("node_output_bytes", "Output on disk.", func() float64 { return float64(commands.OutputBytes()) })
	files := map[string]func() error{config.ApprovalsFileName: commands.Approvals.Problem}
	if commands.Settings != nil {
		files[config.FileName] = commands.Settings.Problem
	}
	set.Files(files)
}
