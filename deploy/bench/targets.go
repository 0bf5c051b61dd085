package main

import (
	"fmt"
	"slices"
	"strings"
)

// A reading takes figures from one workload's rows, or none if a row that it needs is missing.
type reading func(rows []row) []float64

// target is a bound on the worst reading of the workloads whose names hold some words.
type target struct {
	work, workloads string
	read            reading
	bound           bound
}

type bound struct {
	limit float64
	unit  string
	lower bool
}

func atMost(limit float64, unit string) bound { return bound{limit, unit, false} }
func atLeast(ratio float64) bound             { return bound{ratio, "x", true} }

// These are the places of figures in a row.
const sole, p50, p99, anonymous = 0, 0, 1, 1

var targets = []target{
	{"A plain command on the gateway, p50 to the floor's", "plain: gateway", ratio("gRPC Run", "", p50), atMost(0.7, "x")},
	{"The same on a node", "plain: node", ratio("gRPC Run", "", p50), atMost(0.7, "x")},
	{"The same in a sandbox", "plain: sandbox", ratio("gRPC Run", "", p50), atMost(0.7, "x")},
	{"The same with no cgroup", "plain: cgroup", ratio("gRPC Run", "", p50), atMost(0.85, "x")},
	{"A plain command on any host, p99 to the floor's", "plain:", ratio("gRPC Run", "", p99), atMost(1.5, "x")},
	{"A plain command, 16 at once, rate to the floor's", "16 at once: gateway", ratio("gRPC Run", "", sole), atLeast(1.6)},
	{"A pipe and a glob with a 2,000-line start-up file, p50 to the floor's", ".bashrc", ratio("gRPC Run", "", p50), atMost(1.15, "x")},
	{"What 1,000 allowlist rules add, to the floor's p50", "1,000 rules", ratio("gRPC Run", "", sole), atMost(0.15, "x")},
	{"What HTTP adds to gRPC, to the floor's p50", "plain: gateway", addedBy("HTTP"), atMost(0.15, "x")},
	{"The same for MCP over HTTP", "plain: gateway", addedBy("MCP HTTP"), atMost(0.15, "x")},
	{"The same for MCP over stdio", "plain: gateway", addedBy("MCP stdio"), atMost(0.15, "x")},
	{"Capturing 1 GB, MB/s to the floor's", "output: captured", ratio("gRPC Run", "", sole), atLeast(0.6)},
	{"Peak memory at 1 GB of output, to that at 100 MB", "output:", ratio("services", "peak", sole), atMost(1.25, "x")},
	{"Streaming 1 GB to the Go client, MB/s to the quicker OpenSSH client's", "output: streamed", against("gRPC Stream", sshClient, sshCommand), atLeast(1)},
	{"The same through the CLI", "output: streamed", against("CLI", sshClient, sshCommand), atLeast(1)},
	{"A key's echo, also beside a flood, p50", "key echo", figure("gRPC SendKeys, Poll", "", p50), atMost(1, " ms")},
	{"`reins exec -- true`, p50 to multiplexed `ssh`'s", "builtin: true", against("CLI", sshCommand), atMost(1, "x")},
	{"First start to first result", "first start", figure("CLI", "", p50), atMost(500, " ms")},
	{"A bwrap sandbox's first command, p50", "sandbox: bwrap", figure("gRPC Run", "first command", p50), atMost(100, " ms")},
	{"Idle RSS of the host", "idle stack", figure("reins-node", "RSS", sole), atMost(20, " MiB")},
	{"Idle RSS of the local stack", "idle stack", figure("total", "RSS", sole), atMost(80, " MiB")},
	{"Idle CPU of the local stack", "idle stack", figure("total", "CPU", sole), atMost(1, "% of a core")},
	{"Each of 1,000 idle sessions", "1,000 idle sessions", figure("services", "a session", sole), atMost(100, " KiB")},
	{"The same with no cgroup, anonymous memory", "sessions with no cgroup", figure("services", "a session", anonymous), atMost(1024, " KiB")},
	{"`list` with 1,000,000 past runs, p50 to that with 100", "past runs", ratio("gRPC List", "", p50), atMost(2, "x")},
	{"The same for a start", "past runs", ratio("CLI", "", p50), atMost(2, "x")},
	{"Each of 2,000 connected nodes, in the gateway", "2,000 connected", figure("reins-gateway", "RSS a node", sole), atMost(200, " KiB")},
	{"A page of `log` from 200 MB, p50 to a small one's", "log: page", ratio("gRPC Log", "", p50), atMost(2, "x")},
}

// each reads the rows that are through a door and have some text in their measure.
func each(through, measure string, read func(row) float64) reading {
	return func(rows []row) (figures []float64) {
		for _, r := range rows {
			if r.through == through && strings.Contains(r.measure, measure) {
				figures = append(figures, read(r))
			}
		}
		return figures
	}
}

func figure(through, measure string, place int) reading {
	return each(through, measure, func(r row) float64 { return r.figures[place] })
}

func ratio(through, measure string, place int) reading {
	return each(through, measure, func(r row) float64 { return r.figures[place] / r.baseline[place] })
}

// against divides a door's first figure by that of each of some others.
func against(door string, others ...string) reading {
	return func(rows []row) (ratios []float64) {
		for _, other := range others {
			for _, theirs := range figure(other, "", sole)(rows) {
				ratios = append(ratios, each(door, "", func(r row) float64 { return r.figures[sole] / theirs })(rows)...)
			}
		}
		return ratios
	}
}

func addedBy(door string) reading {
	return func(rows []row) (added []float64) {
		for _, plain := range figure("gRPC Run", "", p50)(rows) {
			added = each(door, "", func(r row) float64 { return (r.figures[p50] - plain) / r.baseline[p50] })(rows)
		}
		return added
	}
}

// judge returns a line of the table, or nil if none of the target's workloads ran.
func (t target) judge(results []result) []string {
	var figures []float64
	ran := false
	for _, r := range results {
		if holdsWords(r.workload, t.workloads) {
			ran, figures = true, append(figures, t.read(r.rows)...)
		}
	}
	relation, worst := "at most", slices.Max[[]float64]
	if t.bound.lower {
		relation, worst = "at least", slices.Min[[]float64]
	}
	wanted := fmt.Sprintf("%s %g%s", relation, t.bound.limit, t.bound.unit)
	if !ran {
		return nil
	} else if len(figures) == 0 {
		return []string{t.work, wanted, "", "not measured"}
	}
	measured, verdict := worst(figures), "**no**"
	if worst([]float64{measured, t.bound.limit}) == t.bound.limit {
		verdict = "yes"
	}
	return []string{t.work, wanted, format([]float64{measured}) + t.bound.unit, verdict}
}
