package helm

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMonitoring(t *testing.T) {
	const values = `{gateway: {host: {enabled: true}}, tracing: {endpoint: "http://collector:4317", headersSecret: otlp},
  metrics: {enabled: true, podMonitor: {enabled: true, labels: {release: own}}, alerts: {enabled: true}, dashboard: {enabled: true}}}`
	on, off := render(t, values), render(t, "")
	for _, name := range []string{"PodMonitor/reins-metrics", "NetworkPolicy/reins-metrics", "PrometheusRule/reins-alerts", "ConfigMap/reins-dashboard"} {
		if on[name].Kind == "" || off[name].Kind != "" {
			t.Errorf("%s does not follow the values", name)
		}
	}
	if !json.Valid([]byte(on["ConfigMap/reins-dashboard"].Data["reins.json"])) {
		t.Error("the dashboard is not JSON")
	}
	text, _ := helm(t, values, "template", "reins", "--namespace=ops")
	// The host's container must not have the collector's headers.
	for part, want := range map[string]int{"name: OTEL_EXPORTER_OTLP_HEADERS": 2, "containerPort: 7424": 2, "containerPort: 7425": 1, "release: own": 1, `: up{job="ops/reins-metrics"}`: 1, ".*reins.*": 0} {
		if got := strings.Count(text, part); got != want {
			t.Errorf("%q is there %d times, want %d", part, got, want)
		}
	}
	for values, key := range map[string]string{"metrics: {alerts: {enabled: true}}": "metrics.enabled", "tracing: {endpoint: 'collector:4317'}": "endpoint", "logFormat: xml": "logFormat"} {
		if output, err := helm(t, values, "template", "reins"); err == nil || !strings.Contains(output, key) {
			t.Errorf("%s: %v: %.300s", values, err, output)
		}
	}
}
