//go:build unix

package e2e

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

// All streams of a process share one pool of buffers, which is never cleared.
func TestFloodsAtOnceKeepTheirOwnBytes(t *testing.T) {
	w := newWorld(t)
	gateway := w.GRPC()
	var callers sync.WaitGroup
	for i, size := range []int{1, 33_000, 300_000, 3_000_000, 6_000_001} {
		callers.Go(func() {
			input := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(input)
			var stdout, stderr bytes.Buffer
			run, err := gateway.Stream(t.Context(), &pb.ExecRequest{Command: "{ tee /dev/fd/3 | cat >&2; } 3>&1"},
				client.Stdio{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
			if err != nil || run.GetExitCode() != 0 || !bytes.Equal(stdout.Bytes(), input) || !bytes.Equal(stderr.Bytes(), input) {
				t.Errorf("%d bytes came back as %d and %d, or changed: %v, %v", size, stdout.Len(), stderr.Len(), run, err)
			}
		})
	}
	callers.Wait()
}
