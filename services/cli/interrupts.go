package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
)

// lastOutputWait is how long a stopped command's last output may take to be written.
const lastOutputWait = time.Second

// interrupts stops any number of commands at the first signal, and stops waiting for them at the second.
type interrupts struct {
	// waiting ends at the second signal, and stopping is closed at the first.
	waiting  context.Context
	stopping chan struct{}
	first    atomic.Int32
	// close gives the signals their usual effect again.
	close func()
	// mayBlock says that output goes where it may never be taken, so a stopped command's gets only lastOutputWait.
	mayBlock bool
}

func watchInterrupts(ctx context.Context) *interrupts {
	waiting, giveUp := context.WithCancelCause(ctx)
	received := make(chan os.Signal, 2)
	for _, stopping := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		// Under nohup, or in a script's background, the signal is not meant for us.
		if !signal.Ignored(stopping) {
			signal.Notify(received, stopping)
		}
	}
	i := &interrupts{waiting: waiting, stopping: make(chan struct{}), close: func() { signal.Stop(received); giveUp(nil) }}
	go func() {
		for {
			select {
			case got := <-received:
				if i.first.CompareAndSwap(0, int32(got.(syscall.Signal))) {
					close(i.stopping)
				} else {
					giveUp(errors.New("interrupted again before it had stopped, so it may still be running"))
				}
			case <-waiting.Done():
				return
			}
		}
	}()
	return i
}

// code is the exit code that tells of the first signal, or 0 if there was none.
func (i *interrupts) code() exitCode {
	if number := i.first.Load(); number != 0 {
		return exitCode(exitSignal + number)
	}
	return 0
}

// stream runs a command and stops it on a signal. Hanging up would not end one with an idempotency key.
func (i *interrupts) stream(gateway *client.Client, request *pb.ExecRequest, stdio client.Stdio) (*pb.Run, error) {
	return i.streamBy(gateway.Stream, gateway, request, stdio)
}

// streamFunc is like [client.Client.Stream].
type streamFunc func(context.Context, *pb.ExecRequest, client.Stdio) (*pb.Run, error)

func (i *interrupts) streamBy(stream streamFunc, gateway *client.Client, request *pb.ExecRequest, stdio client.Stdio) (*pb.Run, error) {
	ctx, cancel := context.WithCancelCause(i.waiting)
	defer cancel(nil)
	known := make(chan string, 2)
	noting := func(then func(*pb.Run)) func(*pb.Run) {
		return func(run *pb.Run) {
			if known <- run.RunId; then != nil {
				then(run)
			}
		}
	}
	stdio.Pending, stdio.Started = noting(stdio.Pending), noting(stdio.Started)
	go func() {
		var id string
		select {
		case id = <-known:
		case <-ctx.Done():
			return
		}
		select {
		case <-i.stopping:
		case <-ctx.Done():
			return
		}
		if _, err := gateway.Process.Kill(ctx, &pb.KillRequest{SessionId: id}); err != nil {
			// It may have just ended by itself.
			time.Sleep(lastOutputWait)
			cancel(fmt.Errorf("it could not be stopped, and may still be running: %s", status.Convert(err).Message()))
		} else if i.mayBlock {
			time.Sleep(lastOutputWait)
			cancel(nil)
		}
	}()
	return stream(ctx, request, stdio)
}
