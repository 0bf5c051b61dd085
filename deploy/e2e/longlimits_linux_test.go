//go:build long

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/seats"
)

// Each service may have 1 GiB of data, and dies if it asks for more.
func TestLongDefaultLimitsUnderAMemoryCap(t *testing.T) {
	w := newWorld(t)
	w.KeepAlive = true
	upWithin(w, fmt.Sprint("-d ", 1<<20))
	before := w.State()
	for name, try := range map[string]func(*harness.World){"sizes": trySizes, "calls": tryCalls, "pending": tryPending, "output": tryOutput, "running": tryRunning} {
		t.Run(name, func(t *testing.T) { try(w.For(t)) })
		for name, pid := range map[string]int{"gateway": before.Gateway.Pid, "host": before.Host.Pid, "approver": before.Approver.Pid} {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			w.Must(err)
			t.Logf("%s: %s", name, regexp.MustCompile(`VmHWM.*`).Find(status))
		}
	}
	stillWorks(w)
}

// padded fills the place of %s in a text, so that it has a size.
func padded(text string, size int) string {
	return strings.Replace(text, "%s", strings.Repeat("x", size-len(text)+len("%s")), 1)
}

// trySizes tries each default limit on a size with the most that it takes, and with one more.
func trySizes(w *harness.World) {
	patiently := args{"yieldMs": hung.Milliseconds()}
	command := func(size int) harness.Reply { return w.Exec(padded("echo first #%s\necho last", size), patiently) }
	command(1<<20).Exited(0, "first\nlast\n")
	command(1<<20+1).Refused(413, "limits.commandBytes")

	input := func(size int) harness.Reply {
		return w.Exec("wc -c | tr -d ' '", patiently, args{"input": strings.Repeat("x", size)})
	}
	input(8<<20).Exited(0, fmt.Sprintln(8<<20))
	input(8<<20+1).Refused(413, "limits.inputBytes")

	const patch = "*** Begin Patch\n*** Add File: large\n+%s\n*** End Patch"
	w.Call("apply_patch", args{"input": padded(patch, 8<<20+1)}).Refused(413, "limits.inputBytes")
	w.Absent("large")
	w.Call("apply_patch", args{"input": padded(patch, 8<<20)}).OK()
	if size := len(w.Read("large")); size != 8<<20-len(patch)+len("%s\n") {
		w.T.Errorf("the patch added %d bytes", size)
	}

	spaced := func(text string, size int) string { return text + strings.Repeat(" ", size-len(text)) }
	request := func(size int) harness.Reply {
		reply, err := w.Post(w.T.Context(), w.Token("main"), []byte(spaced(`{"tool": "nodes"}`, size)))
		w.Must(err)
		return reply
	}
	request(16 << 20).OK()
	request(16<<20+1).Refused(413, "limits.requestBytes")
	session := openMCPSession(w, w.Token("main")).Header.Get("Mcp-Session-Id")
	for size, refused := range map[int]bool{16 << 20: false, 16<<20 + 1: true} {
		answer := postMCP(w, w.Token("main"), session, spaced(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "nodes"}}`, size))
		_, err := w.GRPC().Invoke(w.T.Context(), "nodes", spaced("{}", size), nil)
		for _, said := range []string{answer.Body, fmt.Sprint(err)} {
			if strings.Contains(said, "limits.requestBytes") != refused || !refused && (err != nil || strings.Contains(said, "rror")) {
				w.T.Errorf("a request of %d bytes: %.300s", size, said)
			}
		}
	}

	w.Rules(`{agents: {main: {denylist: ["basename"]}}}`)
	nested := func(depth int) harness.Reply {
		return w.Exec(strings.Repeat("{ ", depth)+"echo deep"+strings.Repeat("; }", depth), patiently)
	}
	nested(64).Exited(0, "deep\n")
	nested(65).Refused(403, "limits.shellNesting")
	nested(200_000).Refused(403, "limits.shellNesting")
	w.Rules("{}")
}

func tryCalls(w *harness.World) {
	tryOpenCalls(w, identity.ID{Role: identity.Agent, Name: "greedy"}, pb.ProcessService_List_FullMethodName, seats.PerCaller)
}

func execAs(w *harness.World, agent string, call args) harness.Reply {
	return w.Send(w.Token(agent), args{"tool": "exec", "args": call})
}

func tryPending(w *harness.World) {
	call := args{"command": "true", "ask": "always", "yieldMs": 0}
	for range 256 {
		execAs(w, "asker", call).OK()
	}
	execAs(w, "asker", call).Refused(429, "limits.pendingPerAgent")
	execAs(w, "other", call).Pending()
	w.CLI("directive", "--agent", "asker", "/stop")
	w.CLI("directive", "--agent", "other", "/stop")
}

func tryOutput(w *harness.World) {
	const perRun, perHost = 256 << 20, 4 << 30
	flood := func(size int) (dropped int64) {
		run := w.Exec(fmt.Sprintf("yes %s | head -c %d", strings.Repeat("x", 1023), size), args{"yieldMs": hung.Milliseconds()}).Ended("completed", "exit")
		run.Check(run.TotalBytes == int64(size), "all its bytes")
		return w.Process("log", run.RunID, args{"offset": size / 1024 / 2, "limit": 1}).OK().DroppedBytes
	}
	if whole, cut := flood(perRun), flood(perRun+1<<20); whole != 0 || cut == 0 {
		w.T.Errorf("%d bytes were dropped at the limit, and %d past it", whole, cut)
	}
	for range perHost / perRun {
		if dropped := flood(perRun); dropped != 0 {
			w.T.Errorf("%d bytes were dropped, although finished runs could make room", dropped)
		}
	}
	var stored int64
	w.Must(filepath.Walk(w.Home, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Size() > 100<<20 {
			stored += info.Size()
		}
		return nil
	}))
	if stored > perHost || stored < perHost-perRun {
		w.T.Errorf("%d bytes are stored", stored)
	}
}

func tryRunning(w *harness.World) {
	// With its stdin closed, each takes four of the host's descriptors.
	call, agents := args{"command": "sleep 900", "background": true, "input": "x"}, []string{"a", "b", "c", "d"}
	for _, agent := range agents {
		for range 1024 {
			execAs(w, agent, call).OK()
		}
		execAs(w, agent, call).Refused(429, "limits.running")
	}
	execAs(w, "e", call).Refused(429, "limits.runningPerHost")
	for _, agent := range agents {
		_, err := w.GRPC().History.StopAgent(w.T.Context(), &pb.StopAgentRequest{AgentId: agent})
		w.Must(err)
	}
	w.Await("their ends", func() bool { return w.State().Running == 0 })
}
