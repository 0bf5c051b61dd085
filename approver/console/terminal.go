package console

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/asciicast"
)

const (
	frameInterval = 40 * time.Millisecond
	// A replay's interval doubles after each coarsenBytes, so that a browser can hold one of any length.
	coarsenBytes = 4 << 20
)

func watchScreen(ctx context.Context, c call, to *events) error {
	from, err := c.history().WatchScreen(ctx, &pb.WatchScreenRequest{RunId: c.id()})
	if err != nil {
		return err
	}
	terminal := newCamera()
	return receive(from, func(next *pb.WatchScreenResponse) error {
		now := next.Screen
		if now == nil {
			return nil
		}
		terminal.resize(now.Size)
		terminal.Feed(fmt.Appendf(nil, "\x1b[H\x1b[J%s\x1b[%d;%dH", strings.ReplaceAll(now.Text, "\n", "\r\n"), now.CursorRow+1, now.CursorCol+1))
		shown, _ := terminal.take(0)
		return to.send("frame", shown)
	})
}

// film turns a recording's events into frames. Events that come close together share one.
type film struct {
	*camera
	emit func(frame) error
	// first and last are the times of the events that no frame shows yet, if open.
	first, last time.Duration
	open        bool
	weight      int
}

func (f *film) add(event *pb.GetRecordingResponse_Event) error {
	at := event.At.AsDuration()
	if at-f.first >= frameInterval<<min(f.weight/coarsenBytes, 20) {
		if err := f.flush(); err != nil {
			return err
		}
	}
	if f.last = at; !f.open {
		f.first, f.open = at, true
	}
	if size := event.GetSize(); size != nil {
		f.resize(size)
	}
	f.Feed([]byte(event.GetOutput()))
	return nil
}

func (f *film) flush() error {
	if !f.open {
		return nil
	}
	next, weight := f.take(f.last.Milliseconds())
	f.open, f.weight = false, f.weight+weight
	if len(next.Rows) == 0 && next.Cols == 0 {
		return nil
	}
	return f.emit(next)
}

func replayFrames(ctx context.Context, c call, to *events) error {
	from, err := c.history().GetRecording(ctx, &pb.GetRecordingRequest{RunId: c.id()})
	if err = cmp.Or(err, to.send("start", done{})); err != nil {
		return err
	}
	replay := film{camera: newCamera(), emit: func(next frame) error { return to.send("frame", next) }}
	err = receive(from, func(next *pb.GetRecordingResponse) (err error) {
		for _, event := range next.Events {
			if err = cmp.Or(err, replay.add(event)); event.GetDroppedBytes() > 0 {
				err = cmp.Or(err, to.send("dropped", done{}))
			}
		}
		return err
	})
	return cmp.Or(err, replay.flush())
}

func downloadAsciicast(ctx context.Context, c call) error {
	from, err := c.history().GetRecording(ctx, &pb.GetRecordingRequest{RunId: c.id()})
	if err != nil {
		return err
	}
	return c.download("application/x-asciicast", func(file io.Writer) error { return asciicast.Write(file, from) })
}
