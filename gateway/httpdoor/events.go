package httpdoor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

// keepAliveEvery is shorter than the idle timeout of common proxies.
const keepAliveEvery = 20 * time.Second

// events streams exits as server-sent events.
func (d *Door) events(w http.ResponseWriter, r *http.Request) error {
	request := &pb.WatchEventsRequest{SessionKey: r.URL.Query().Get("sessionKey")}
	if text := cmp.Or(r.Header.Get("Last-Event-Id"), r.URL.Query().Get("cursor")); text != "" {
		cursor, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return rpc.Invalid("cursor %.40q is not an event's id", text)
		}
		request.Cursor = &cursor
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	events := make(chan *pb.WatchEventsResponse)
	go func() {
		stop(d.Commands.Watch(ctx, request, func(event *pb.WatchEventsResponse) error {
			select {
			case events <- event:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}))
	}()
	for begun := false; ; begun = true {
		frame := ":\n\n"
		select {
		case event := <-events:
			frame = frameOf(event)
		case <-time.After(keepAliveEvery):
		case <-ctx.Done():
			if !begun {
				return context.Cause(ctx)
			}
		}
		// Once the stream has begun, an error can only end it.
		if begun && (ctx.Err() != nil || !d.stillGood(r)) {
			break
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		if _, err := fmt.Fprint(w, frame); err != nil || control.Flush() != nil {
			break
		}
	}
	return nil
}

func frameOf(event *pb.WatchEventsResponse) string {
	// Strings and numbers always encode.
	var name string
	var data []byte
	if approval := event.GetApproval(); approval != nil {
		name = approvalview.EventName(approval.Resolution)
		data, _ = json.Marshal(approvalview.EventOf(approval))
	} else if run := event.GetExited(); run != nil {
		name = "exec.exited"
		data, _ = json.Marshal(runview.ExitOf(run))
	} else {
		return fmt.Sprintf("id: %d\n\n", event.Cursor)
	}
	return fmt.Sprintf("id: %d\nevent: %s\ndata: %s\n\n", event.Cursor, name, data)
}
