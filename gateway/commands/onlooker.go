package commands

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/textview"
)

const (
	onlookerChunk = 256 << 10
	// A screen is sent at most every frameTime. A resize makes no output, so one is looked for every resizeProbe.
	frameTime   = 50 * time.Millisecond
	resizeProbe = 2 * time.Second
)

// WatchOutput streams a run's output as text.
func (h History) WatchOutput(request *pb.WatchOutputRequest, stream pb.HistoryService_WatchOutputServer) error {
	ctx := stream.Context()
	run, err := h.find(ctx, request.RunId)
	if err != nil {
		return err
	} else if err := checkCursor(ctx, run, request.Cursor); err != nil {
		return err
	}
	cursor, skipped := request.Cursor, int64(0)
	if request.TailBytes > 0 {
		seen, err := look(ctx, run, &pb.OutputQuery{Offset: cursor, TailBytes: min(request.TailBytes, maxWidened)}, 0)
		if err != nil {
			return err
		}
		if spans := seen.excerpt.Spans; len(spans) > 0 && spans[0].Offset > cursor {
			cursor = spans[0].Offset + int64(textview.LineStart(spans[0].Data))
			skipped = cursor - request.Cursor
		}
	}
	for {
		seen, view, err := awaitText(ctx, run, &pb.OutputQuery{Offset: cursor, HeadBytes: onlookerChunk}, time.Now().Add(time.Hour), 0, sourceOf(run).FirstPage)
		if err != nil {
			return err
		}
		message := &pb.WatchOutputResponse{Text: view.Text, Cursor: view.Next, SkippedBytes: skipped + view.Dropped}
		if seen.record.Outcome != nil && !view.Truncated {
			message.Finished = wholeDetails(seen.record)
		}
		if err := stream.Send(message); err != nil || message.Finished != nil {
			return err
		}
		cursor, skipped = view.Next, 0
	}
}

// terminal returns a run with a terminal.
func (h History) terminal(ctx context.Context, id string) (*registry.Run, error) {
	run, err := h.find(ctx, id)
	if err == nil && !run.Record().Pty {
		err = rpc.Conflict("run %s had no terminal: read its output instead", run.ID)
	}
	return run, err
}

// WatchScreen streams a terminal's screen.
func (h History) WatchScreen(request *pb.WatchScreenRequest, stream pb.HistoryService_WatchScreenServer) error {
	ctx := stream.Context()
	run, err := h.terminal(ctx, request.RunId)
	if err != nil {
		return err
	} else if err := run.AwaitStart(ctx); err != nil {
		return err
	}
	for shown := (*pb.Screen)(nil); ; {
		state, err := liveScreen(ctx, run, false)
		if err != nil {
			return err
		} else if state == nil {
			return stream.Send(&pb.WatchScreenResponse{Screen: run.LastScreen(), Finished: wholeDetails(run.Record())})
		}
		if !proto.Equal(state.Screen, shown) {
			if err := stream.Send(&pb.WatchScreenResponse{Screen: state.Screen}); err != nil {
				return err
			}
		}
		shown = state.Screen
		frame := time.After(frameTime)
		if _, err := look(ctx, run, &pb.OutputQuery{WaitBeyond: &state.Offset}, resizeProbe); err != nil {
			return err
		}
		<-frame
	}
}

// GetRecording streams a terminal's output with its timing.
func (h History) GetRecording(request *pb.GetRecordingRequest, stream pb.HistoryService_GetRecordingServer) error {
	ctx := stream.Context()
	run, err := h.terminal(ctx, request.RunId)
	if err != nil {
		return err
	}
	timeline, err := timelineOf(ctx, run)
	if err != nil {
		return err
	}
	tape, message := &tape{marks: timeline.Marks}, &pb.GetRecordingResponse{Run: wholeDetails(run.Record())}
	for offset := int64(0); ; message = (&pb.GetRecordingResponse{}) {
		seen, err := look(ctx, run, &pb.OutputQuery{Offset: offset, HeadBytes: min(onlookerChunk, timeline.Total-offset)}, 0)
		if err != nil {
			return err
		}
		next := &pb.Excerpt_Span{Offset: timeline.Total}
		if len(seen.excerpt.Spans) > 0 {
			next = seen.excerpt.Spans[0]
		}
		message.Events, offset = tape.play(offset, next), output.SpanEnd(next)
		if err := stream.Send(message); err != nil || offset >= timeline.Total {
			return err
		}
	}
}

func timelineOf(ctx context.Context, run *registry.Run) (*pb.Timeline, error) {
	if record := run.Record(); record.StartedAt == nil {
		return nil, rpc.Conflict("run %s has not started, so there is no recording", run.ID)
	}
	reply, err := steerOrAwaitEnd(ctx, run, &pb.Call{Operation: &pb.Call_Timeline{Timeline: true}})
	timeline := cmp.Or(reply.GetTimeline(), run.Timeline())
	if err == nil && len(timeline.GetMarks()) == 0 {
		err = rpc.Conflict("the recording of run %s is gone: its host was lost, or it is older than limits.outputRetentionSeconds", run.ID)
	}
	return timeline, err
}

// tape cuts output at a timeline's marks.
type tape struct {
	// marks are those that have yet to be passed.
	marks []*pb.Timeline_Mark
	at    *durationpb.Duration
	// unsettled is the start of a character or an escape code.
	unsettled []byte
}

// play returns the events from an offset to the end of the next span that is stored.
func (t *tape) play(offset int64, next *pb.Excerpt_Span) (events []*pb.GetRecordingResponse_Event) {
	pass := func(to int64) {
		for ; len(t.marks) > 0 && t.marks[0].Offset <= to; t.marks = t.marks[1:] {
			if t.at = durationpb.New(time.Duration(t.marks[0].Millis) * time.Millisecond); t.marks[0].Size != nil {
				events = append(events, &pb.GetRecordingResponse_Event{At: t.at, Event: &pb.GetRecordingResponse_Event_Size{Size: t.marks[0].Size}})
			}
		}
	}
	if pass(next.Offset); next.Offset > offset {
		t.unsettled = nil
		events = append(events, &pb.GetRecordingResponse_Event{At: t.at, Event: &pb.GetRecordingResponse_Event_DroppedBytes{DroppedBytes: next.Offset - offset}})
	}
	for from, end := next.Offset, output.SpanEnd(next); from < end; pass(from) {
		to := end
		if len(t.marks) > 0 {
			to = min(to, t.marks[0].Offset)
		}
		t.unsettled, from = append(t.unsettled, next.Data[from-next.Offset:to-next.Offset]...), to
		settled := textview.Settled(t.unsettled)
		if shown := textview.Display(t.unsettled[:settled]); len(shown) > 0 {
			events = append(events, &pb.GetRecordingResponse_Event{At: t.at, Event: &pb.GetRecordingResponse_Event_Output{Output: rpc.Text(shown)}})
		}
		t.unsettled = t.unsettled[settled:]
	}
	return events
}
