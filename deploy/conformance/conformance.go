//go:build unix

// Package conformance is what every kind of host must do. A new kind passes by
// calling Run with a world whose commands are placed on it.
package conformance

import (
	"slices"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

type (
	world = harness.World
	args  = harness.Args
)

// Host describes the host under test.
type Host struct {
	// World places each exec on the host, whose workspace must be the world's.
	World *harness.World
	// Kind is what results give as their host.
	Kind string
	// Sessions says that the host supports background commands, process and apply_patch.
	Sessions bool
}

type check struct {
	name string
	run  func(*world)
}

// Run runs the suite as parallel subtests.
func Run(t *testing.T, host Host) {
	checks := slices.Concat([]check{{"names its kind", func(w *world) {
		reply := w.Exec("true").Exited(0, "")
		reply.Check(reply.Host == host.Kind && reply.RunID != "" && reply.SessionID == "", "the host's kind, a run id and no session")
	}}}, foreground, foregroundTerminals)
	if host.Sessions {
		checks = slices.Concat(checks, sessions, sessionTerminals, patches)
	}
	host.World.URL()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.run(host.World.For(t))
		})
	}
}
