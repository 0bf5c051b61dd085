// Package metrics serves a service's Prometheus metrics. It knows none of them but those of the
// process. Labels take values from fixed sets, never from users. The CLI must not link it.
package metrics

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/version"
)

// Set is what a service serves.
type Set struct{ server *http.Server }

// Serve returns nil unless the service has an address for its metrics. Only Close works on nil.
func Serve(ctx context.Context, instance *daemon.Instance) (*Set, error) {
	address, setting := instance.MetricsListen()
	if address == "" {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true}))
	s := &Set{&http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}}
	s.Gauges("build_info", "1, with the version.", "version", func(report Report) { report(version.String(), 1) })
	instance.Log.Info("serving metrics", "url", "http://"+daemon.DialAddress(listener)+"/metrics")
	go func() { _ = s.server.Serve(instance.Seats.Listen(listener)) }()
	return s, nil
}

// Close stops serving.
func (s *Set) Close() {
	if s != nil {
		_ = s.server.Close()
	}
}

// Add serves a collector.
func (*Set) Add(collector prometheus.Collector) { prometheus.MustRegister(collector) }

const prefix = "reins_"

// Report takes one sample, with its label's value.
type Report func(label string, value float64)

// reading is a metric that is read from the service's state at each scrape.
type reading struct {
	description *prometheus.Desc
	collect     func(chan<- prometheus.Metric)
}

func (r reading) Describe(to chan<- *prometheus.Desc) { to <- r.description }
func (r reading) Collect(to chan<- prometheus.Metric) { r.collect(to) }

// Gauges serves what read reports at each scrape.
func (s *Set) Gauges(name, help, label string, read func(Report)) {
	description := prometheus.NewDesc(prefix+name, help, []string{label}, nil)
	s.Add(reading{description, func(to chan<- prometheus.Metric) {
		read(func(label string, value float64) {
			to <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, label)
		})
	}})
}

// Gauge is Gauges without a label.
func (s *Set) Gauge(name, help string, read func() float64) {
	s.Add(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, read))
}

// Total serves a count that the service keeps anyway.
func (s *Set) Total(name, help string, read func() int64) {
	s.Add(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) }))
}

// Counter serves a new counter.
func (s *Set) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	s.Add(counter)
	return counter
}

// Durations serves a new histogram of seconds, with buckets from least to most.
func (s *Set) Durations(name, help string, least, most time.Duration, labels ...string) *prometheus.HistogramVec {
	var buckets []float64
	for bound := least; bound < 3*most; bound *= 3 {
		buckets = append(buckets, bound.Seconds())
	}
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	s.Add(histogram)
	return histogram
}

// Bool is 1 or 0.
func Bool(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Word turns an enum's name, such as EXIT_REASON_MANUAL_CANCEL, into a label such as manual-cancel.
// A number that a newer peer sent is "other".
func Word(value fmt.Stringer, prefix string) string {
	name, known := strings.CutPrefix(value.String(), prefix)
	if !known {
		return "other"
	}
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}

// Files serves whether each settings file, by its name, has a problem.
func (s *Set) Files(problems map[string]func() error) {
	s.Gauges("config_broken", "1 while a settings file can't be used.", "file", func(report Report) {
		for name, problem := range problems {
			report(name, Bool(problem() != nil))
		}
	})
}

// Certificates serves when the first certificate in each file expires, by a name for the file.
func (s *Set) Certificates(paths map[string]string) {
	s.Gauges("certificate_expiry_timestamp_seconds", "When a certificate expires.", "certificate", func(report Report) {
		for name, path := range paths {
			data, _ := os.ReadFile(path)
			for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
				if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
					report(name, float64(cert.NotAfter.Unix()))
					break
				}
			}
		}
	})
}
