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
)

// Each service may have 1 GiB of data, and dies if it asks for more.
func TestLongDefaultLimitsUnderAMemoryCap(t *testing.T) {
	w := newWorld(t)
	w.KeepAlive = true
	upWithin(w, fmt.Sprint("-d ", 1<<20))
	before := w.State()
	for _, try := range []func(*harness.World){trySizes, tryPending, tryOutput, tryRunning} {
		try(w)
		for name, pid := range map[string]int{"gateway": before.Gateway.Pid, "host": before.Host.Pid, "approver": before.Approver.Pid} {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			w.Must(err)
			t.Logf("%s: %s", name, regexp.MustCompile(`VmHWM.*`).Find(status))
		}
	}
	stillWorks(w)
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
	call := args{"command": "sleep 900", "background": true}
	var last harness.Reply
	for _, agent := range []string{"a", "b", "c", "main"} {
		for range 1024 {
			last = execAs(w, agent, call).OK()
		}
		execAs(w, agent, call).Refused(429, "limits.running")
	}
	execAs(w, "e", call).Refused(429, "limits.runningPerHost")
	w.Process("kill", last.SessionID).OK()
	w.Finish(last.SessionID)
}
