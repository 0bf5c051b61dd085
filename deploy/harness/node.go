package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/deploy/stack"
)

// NewNode returns a node that has not started. It ends with the test, and
// fails it if it raced or panicked.
func (w *World) NewNode() *stack.Node {
	w.T.Helper()
	node, err := w.Stack.NewNode()
	w.Must(err)
	node.Env = append(node.Env, "GORACE=atexit_sleep_ms=0")
	w.T.Cleanup(func() {
		node.Stop()
		if log := node.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			w.T.Errorf("node:\n%s", log)
		} else if w.T.Failed() {
			w.T.Logf("node:\n%s", log)
		}
		if err := node.Close(); err != nil {
			w.T.Error(err)
		}
	})
	return node
}

// Join pairs a node under a name, starts it with the flags, and waits for its link.
func (w *World) Join(node *stack.Node, name string, flags ...string) *stack.Node {
	w.T.Helper()
	w.Must(node.Start(append([]string{"--join", w.CLI("pair", "--name", name)}, flags...)...))
	w.Must(w.AwaitNode(node, name))
	return node
}

// Pair joins a new node that has its own workspace.
func (w *World) Pair(name string, flags ...string) *stack.Node {
	w.T.Helper()
	return w.Join(w.NewNode(), name, flags...)
}

// Share gives a node the world's workspace, so that Write, Read and witnesses work for it.
func (w *World) Share(node *stack.Node) *stack.Node {
	w.T.Helper()
	w.Must(node.Configure(fmt.Sprintf("{agents: {defaults: {workspace: %q}}}", w.Workspace)))
	return node
}

// NodeRules writes a node's exec-approvals.json.
func (w *World) NodeRules(node *stack.Node, text string) {
	w.T.Helper()
	w.Must(os.WriteFile(filepath.Join(node.Home, "exec-approvals.json"), []byte(text), 0o644))
}
