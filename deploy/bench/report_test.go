package main

import (
	"strings"
	"testing"
)

func TestTargetsAreJudgedByTheWorstHost(t *testing.T) {
	streamed := func(host string, client, cli float64) result {
		floor := []float64{1000}
		return result{"output: streamed, " + host, []row{
			{floorDoor, "MB/s", floor, floor}, {sshClient, "MB/s", []float64{500}, floor}, {sshCommand, "MB/s", []float64{250}, floor},
			{"gRPC Stream", "MB/s", []float64{client}, floor}, {"CLI", "MB/s", []float64{cli}, floor},
		}}
	}
	text := (&report{results: []result{streamed("on the gateway", 800, 600), streamed("on a node", 600, 400), {workload: "first start"}}}).String()
	for _, want := range []string{
		"| output: streamed, on a node | MB/s | 1000 | 500 (0.50x) | 250 (0.25x) |  | 600 (0.60x) |",
		"quicker OpenSSH client's | at least 1x | 1.20x | yes |",
		"| The same through the CLI | at least 1x | 0.80x | **no** |",
		"| First start to first result | at most 500 ms |  | not measured |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
	if strings.Contains(text, "Idle") {
		t.Errorf("the report has a target whose workload did not run:\n%s", text)
	}
}

func TestEachTargetHasAWorkload(t *testing.T) {
	for _, target := range targets {
		if _, err := choose(target.workloads); err != nil {
			t.Errorf("%s: %v", target.work, err)
		}
	}
}
