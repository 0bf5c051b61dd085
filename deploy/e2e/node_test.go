//go:build unix

package e2e

import (
	"testing"

	"github.com/reins/reins/deploy/conformance"
)

func TestNodeConforms(t *testing.T) {
	w := newWorld(t)
	w.Join(w.Share(w.NewNode()), "laptop")
	w.Placement = args{"host": "node"}
	conformance.Run(t, conformance.Host{World: w, Kind: "node"})
}

func TestWorkerConforms(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {worker: "laptop"}}}`)
	w.Join(w.Share(w.NewNode()), "laptop")
	conformance.Run(t, conformance.Host{World: w, Kind: "node", Sessions: true})
}
