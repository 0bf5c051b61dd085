package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/reins/reins/approver/webreply"
)

// pingEvery keeps proxies from closing a quiet stream, and lets a page notice a dead one.
const pingEvery = 20 * time.Second

// events is a stream of server-sent events.
type events struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (e *events) send[T any](name string, data T) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := fmt.Fprintf(e.w, "event: %s\ndata: %s\n\n", name, encoded); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

// stream makes a route of a function that sends events. The last one is "end", with the error if there is one,
// or "failed" if it is worth trying again.
func stream(handle func(context.Context, call, *events) error) handler {
	return func(ctx context.Context, c call) error {
		c.w.Header().Set("Content-Type", "text/event-stream")
		c.w.Header().Set("X-Accel-Buffering", "no")
		to := &events{w: c.w}
		ctx, cancel := context.WithCancel(ctx)
		var pinger sync.WaitGroup
		defer pinger.Wait()
		defer cancel()
		pinger.Go(func() { to.ping(ctx) })
		if err := handle(ctx, c, to); err == nil {
			_ = to.send("end", done{})
		} else if why := webreply.FailureOf(err); why.Code >= http.StatusInternalServerError || why.Code == http.StatusUnauthorized {
			_ = to.send("failed", why)
		} else {
			_ = to.send("end", why)
		}
		return nil
	}
}

func (e *events) ping(ctx context.Context) {
	for {
		select {
		case <-time.After(pingEvery):
			_ = e.send("ping", done{})
		case <-ctx.Done():
			return
		}
	}
}

// receive passes on each message of a stream from the gateway.
func receive[T any](from grpc.ServerStreamingClient[T], handle func(*T) error) error {
	for {
		message, err := from.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := handle(message); err != nil {
			return err
		}
	}
}
