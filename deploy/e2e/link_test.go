//go:build unix

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

// flakyRelay cuts each connection after a seeded number of bytes, wherever that falls.
func flakyRelay(w *harness.World, target string, cuts *atomic.Int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.T.Cleanup(func() { _ = listener.Close() })
	random := rand.New(rand.NewPCG(1, 2))
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				allowance := 4000 + random.Int64N(1<<(11+random.IntN(12)))
				go func() {
					if _, err := io.CopyN(ends[0], ends[1], allowance); err == nil {
						cuts.Add(1)
					}
					_, _ = near.Close(), far.Close()
				}()
			}
		}
	}()
	return listener.Addr().String()
}

func TestBrokenLinksLoseAndRepeatNothing(t *testing.T) {
	w := newWorld(t)
	gateway, state := w.GRPC(), w.State()
	_, err := gateway.Process.List(t.Context(), &pb.ListRequest{})
	w.Must(err)
	// Only the host dials from here on, and it finds the relay's address.
	var cuts atomic.Int64
	announcement := filepath.Join(w.Home, "run", "reins-gateway.json")
	honest, err := os.ReadFile(announcement)
	w.Must(err)
	w.Signal(state.Host.Pid, syscall.SIGTERM)
	w.Await("the host to stop", func() bool { return w.State().Host.Pid == 0 })
	w.Must(os.RemoveAll(filepath.Join(w.Home, "run", "reins-gateway.sock"))) // A home with a long path has none.
	w.Must(os.WriteFile(announcement, []byte(strings.Replace(string(honest), state.Gateway.GRPC, flakyRelay(w, state.Gateway.GRPC, &cuts), 1)), 0o600))
	defer func() { w.Must(os.WriteFile(announcement, honest, 0o600)) }()
	_, _ = w.Reins("up")

	input := strings.Repeat("0123456789abcde\n", 100_000)
	var callers sync.WaitGroup
	callers.Go(func() {
		var echoed strings.Builder
		run, err := gateway.Stream(t.Context(), &pb.ExecRequest{Command: "cat"}, client.Stdio{Stdin: strings.NewReader(input), Stdout: &echoed})
		if err != nil || run.GetExitCode() != 0 || echoed.String() != input {
			t.Errorf("streamed %d bytes: %v, %v", echoed.Len(), run, err)
		}
	})
	const each = 60
	for caller := range 4 {
		callers.Go(func() {
			for i := range each {
				request := &pb.ExecRequest{Command: fmt.Sprintf("echo %d >> count%d; echo %[1]d", i, caller), YieldMs: new(time.Minute.Milliseconds())}
				if run, err := gateway.Run(t.Context(), request); err != nil || run.Aggregated != fmt.Sprintln(i) {
					t.Errorf("command %d: %v, %v", i, run, err)
				}
			}
		})
	}
	callers.Wait()
	for caller := range 4 {
		if ran := len(strings.Fields(w.Read(fmt.Sprint("count", caller)))); ran != each {
			t.Errorf("caller %d: %d commands ran", caller, ran)
		}
	}
	if cuts.Load() < 3 {
		t.Errorf("the link was cut only %d times", cuts.Load())
	}
}
