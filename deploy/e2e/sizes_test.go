//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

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

func TestSizesAtTheirLimits(t *testing.T) { trySizes(newWorld(t)) }
