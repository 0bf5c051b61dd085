package gateway

import (
	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/monitor"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/servermetrics"
	"github.com/reins/reins/services/store"
)

// exposeState adds the metrics that are read at each scrape.
func exposeState(set *metrics.Set, dir home.Dir, db *store.DB, core *commands.Service, settings *config.Config) {
	if set == nil {
		return
	}
	servermetrics.Database(set, db, store.SQL(`SELECT COUNT(*) FROM audit_pending`))
	set.Files(map[string]func() error{config.FileName: core.Settings.Problem})
	own := identity.LocalFiles(dir.Identity(), identity.Gateway)
	set.Certificates(map[string]string{"ca": own.Roots, "grpc": own.Cert, "http": settings.Gateway.HTTPTLS.CertFile})
	set.Gauges("runs_running", "Unfinished runs in this replica, with those that wait for approval.", "host", func(report metrics.Report) {
		counts := map[string]float64{}
		for _, run := range core.Registry.Live() {
			if record := run.Record(); record.Outcome == nil {
				counts[record.Host]++
			}
		}
		for _, kind := range monitor.HostKinds {
			report(kind, counts[kind])
		}
	})
	set.Gauges("hosts_connected", "Hosts whose link this replica has.", "host", func(report metrics.Report) {
		linked := core.Hosts.CountLinked()
		for _, kind := range monitor.HostKinds {
			report(kind, float64(linked[config.Host(kind)]))
		}
	})
	set.Gauge("sandboxes", "Running sandboxes that this replica knows.", func() float64 { return float64(len(core.Sandboxes.List())) })
	set.Total("forwarded_calls_total", "Calls and links that this replica passed to another.", core.Replicas.Forwarded)
	set.Total("runs_taken_over_total", "Unfinished runs that this replica took over from another.", core.Registry.Adopted)
}
