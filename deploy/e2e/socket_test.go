//go:build unix

package e2e

import (
	"fmt"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Callers on the Unix socket had no seats, and so could use up the gateway's descriptors.
func TestIdleLocalCallersStarveNobody(t *testing.T) {
	const descriptors = 256
	w := newWorld(t)
	upWithin(w, fmt.Sprint("-n ", descriptors))
	for range descriptors {
		_, err := w.GRPC().Process.List(t.Context(), &pb.ListRequest{})
		w.Must(err)
	}
	w.Exec("echo well", args{"yieldMs": hung.Milliseconds()}).Exited(0, "well\n")
}
