//go:build unix

// Package e2e tests the built programs through the doors that users have.
package e2e

import (
	"flag"
	"os"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

type args = harness.Args

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "4")
	os.Exit(harness.Main(m))
}

func newWorld(t *testing.T) *harness.World {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}
