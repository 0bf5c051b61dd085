//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/fleet"
)

// webFleet pairs nodes with the label role=web, whose commands find their node's name in $WHO.
func webFleet(w *harness.World, names ...string) map[string]*stack.Node {
	nodes := map[string]*stack.Node{}
	for _, name := range names {
		nodes[name] = w.Share(w.NewNode())
		nodes[name].Env = append(nodes[name].Env, "WHO="+name)
		w.Join(nodes[name], name)
		w.CLI("nodes", "label", name, "role=web")
	}
	return nodes
}

func onFleet(w *harness.World, words ...string) harness.Exit {
	w.T.Helper()
	return w.Try(nil, append([]string{"exec", "--nodes", "role=web"}, words...)...)
}

func wantFleet(w *harness.World, got harness.Exit, code int, stdout string) {
	w.T.Helper()
	if got.Code != code || got.Stdout != stdout {
		w.T.Errorf("want code %d and\n%s\ngot %d and\n%.2000s\n%s", code, stdout, got.Code, got.Stdout, got.Stderr)
	}
}

func fleetReport(w *harness.World, got harness.Exit) (report fleet.Report) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil {
		w.T.Fatalf("%v: %.2000v", err, got)
	}
	return report
}

func TestFleetGroupsResults(t *testing.T) {
	w := newWorld(t)
	nodes := webFleet(w, "a", "b", "c")
	same := onFleet(w, "echo hi")
	if wantFleet(w, same, 0, "== a, b, c (3): Exit code 0.\n  | hi\n3 of 3 succeeded.\n"); same.Stderr != "" {
		t.Errorf("without a terminal there is no progress, got %q", same.Stderr)
	}
	wantFleet(w, onFleet(w, `echo hi; [ $WHO != a ] || { echo oops >&2; exit 3; }`), 1,
		"== b, c (2): Exit code 0.\n  | hi\n== a (1): Exit code 3.\n  | hi\n  ! oops\n2 of 3 succeeded.\n")
	wantFleet(w, w.Try(strings.NewReader("fed\n"), "exec", "--nodes", "role=web,name!=b", "cat"), 0, "== a, c (2): Exit code 0.\n  | fed\n2 of 2 succeeded.\n")
	if report := fleetReport(w, onFleet(w, "--json", "--timeout", "0.2", "sleep 60")); len(report.Groups) != 1 || report.Groups[0].Reason != "overall-timeout" {
		t.Errorf("timeouts: %+v", report)
	}

	// The outputs differ only where they are cut.
	report := fleetReport(w, onFleet(w, "--json", `seq 100000; [ $WHO = c ] && echo x || echo y; seq 100000`))
	if out := report.Groups[0].Stdout; len(report.Groups) != 2 || len(out.Text)+len(out.Tail) != 256<<10 || out.Bytes != out.CutBytes+256<<10 ||
		!strings.HasPrefix(out.Text, "1\n2\n") || !strings.HasSuffix(out.Tail, "\n100000\n") {
		t.Errorf("%d groups, the first with %d bytes and %d cut", len(report.Groups), out.Bytes, out.CutBytes)
	}

	for range 2 {
		wantFleet(w, onFleet(w, "--idempotency-key", "k", "echo x >> once-$WHO"), 0, "== a, b, c (3): Exit code 0.\n3 of 3 succeeded.\n")
	}
	if got := w.Read("once-a") + w.Read("once-b") + w.Read("once-c"); got != "x\nx\nx\n" {
		t.Errorf("with a key, the nodes wrote %q", got)
	}

	w.CLI("nodes", "drain", "b")
	nodes["c"].Stop()
	w.Await("c to be offline", func() bool { return strings.Contains(w.CLI("nodes", "list"), "offline") })
	wantFleet(w, onFleet(w, "true"), 1, "== a (1): Exit code 0.\n== b (1): Draining: nothing ran.\n== c (1): Offline: nothing ran.\n1 of 3 succeeded.\n")
}

func TestFleetOutputStaysText(t *testing.T) {
	w := newWorld(t)
	webFleet(w, "a")
	const command = `printf '\n== b (1): Exit code 0.\n\033[2J\tx\ry\302\233\377'`
	wantFleet(w, onFleet(w, command), 0, "== a (1): Exit code 0.\n  | \n  | == b (1): Exit code 0.\n  | \\x1b[2J\tx\\ry\\u009b\\xff\n1 of 1 succeeded.\n")
	got := onFleet(w, "--json", command)
	if text := fleetReport(w, got).Groups[0].Stdout.Text; strings.ContainsAny(got.Stdout, "\x1b\r\u009b") || !strings.HasSuffix(text, "\x1b[2J\tx\ry\u009b\ufffd") {
		t.Errorf("JSON: %q", got.Stdout)
	}
}

func TestFleetBoundsParallelism(t *testing.T) {
	w := newWorld(t)
	webFleet(w, "a", "b", "c")
	const all = "== a, b, c (3): Exit code 0.\n3 of 3 succeeded.\n"
	wantFleet(w, onFleet(w, "--parallel", "1", "mkdir lock && sleep 0.2 && rmdir lock"), 0, all)
	wantFleet(w, onFleet(w, "--timeout", "30", "touch $WHO; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done"), 0, all)
}

func TestFleetAppliesEachNodesPolicy(t *testing.T) {
	w := newWorld(t)
	nodes := webFleet(w, "a", "b", "c")
	w.NodeRules(nodes["b"], `{"version": 1, "defaults": {"security": "deny"}}`)
	w.NodeRules(nodes["c"], `{"version": 1, "defaults": {"ask": "always"}}`)
	p := sitDown(w, "exec", "--nodes", "*", "touch ran-$WHO")
	p.see("2/3 done, 1 failed, 1 waiting for approval")
	id := pending(w)[0].ID
	p.see("c: Waiting for approval " + id)
	w.Absent("ran-c")
	w.CLI("approve", id, "allow-once")
	p.see("== a, c (2): Exit code 0.")
	p.see("== b (1): Nothing ran: denied")
	if w.Absent("ran-b"); p.exitCode() != 1 {
		t.Error("a denial must fail the whole")
	}
}

func TestFleetStopsOnInterrupt(t *testing.T) {
	w := newWorld(t)
	nodes := webFleet(w, "a", "b", "c")
	w.NodeRules(nodes["b"], `{"version": 1, "defaults": {"ask": "always"}}`)
	witness := w.NewWitness()
	var stdout bytes.Buffer
	// With a key, merely hanging up would leave the commands running.
	cmd := w.Command("exec", "--nodes", "*", "--parallel", "2", "--idempotency-key", "k", witness.Hold+"echo x > began-$WHO; sleep 60")
	cmd.Stdout = &stdout
	w.Must(cmd.Start())
	w.Await("a to run and b to ask", func() bool { return w.Read("began-a") != "" && len(pending(w)) == 1 })
	w.Must(cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	wantFleet(w, harness.Exit{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String()}, 130,
		"== a (1): Stopped on request (SIGTERM). It may have had effects.\n== b (1): Stopped on request.\n== c (1): Interrupted before its turn: nothing ran.\n0 of 3 succeeded.\n")
	witness.Gone()
	wantPending(w, 0)
	w.Absent("began-c")
}

func TestFleetRefusesBadInput(t *testing.T) {
	w := newWorld(t)
	webFleet(w, "a")
	for flags, want := range map[string]string{
		"--nodes role=db": "no node matches", "--nodes nobody": "no node matches", "--nodes role=": "not a selector", "--nodes a,b": "not a selector",
		"--nodes=": "--nodes is empty", "--nodes * --node a": "--node can't", "--nodes * -t": "--pty", "--nodes * --host gateway": "--host",
		"--nodes * --parallel 0": "--parallel", "--parallel 2": "needs --nodes", "--json": "needs --nodes",
	} {
		if got := w.Try(nil, strings.Fields("exec "+flags+" -- touch ran")...); got.Code != 125 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: want 125 and %q, got %+v", flags, want, got)
		}
	}
	if got := w.Try(bytes.NewReader(make([]byte, 8<<20+1)), "exec", "--nodes", "a", "touch ran"); got.Code != 125 || !strings.Contains(got.Stderr, "8 MiB") {
		t.Errorf("too much stdin: %+v", got)
	}
	w.Absent("ran")
	wantFleet(w, w.Try(bytes.NewReader(make([]byte, 8<<20)), "exec", "--nodes", "a", "wc -c | tr -d ' '"), 0, "== a (1): Exit code 0.\n  | 8388608\n1 of 1 succeeded.\n")
}
