package daemon

import (
	"os"
	"strings"
)

const metricsFlag = "metrics-listen"

var metricsListen string

// metricsVariable is a service's own, since `reins up` gives one environment to all. A paired node has the host's.
func (s Service) metricsVariable() string {
	if s == Node {
		s = Host
	}
	return strings.ToUpper(strings.ReplaceAll(string(s), "-", "_")) + "_METRICS_LISTEN"
}

// MetricsListen returns where to serve metrics, or "", and the setting that says so.
func (i *Instance) MetricsListen() (address, setting string) {
	if metricsListen != "" {
		return metricsListen, "--" + metricsFlag
	}
	return os.Getenv(i.service.metricsVariable()), "$" + i.service.metricsVariable()
}
