package console

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/reins/reins/proto/reins/v1"
)

func wrote(ms int, text string) *pb.GetRecordingResponse_Event {
	return &pb.GetRecordingResponse_Event{At: durationpb.New(time.Duration(ms) * time.Millisecond), Event: &pb.GetRecordingResponse_Event_Output{Output: text}}
}

func resized(ms int, cols, rows int32) *pb.GetRecordingResponse_Event {
	event := wrote(ms, "")
	event.Event = &pb.GetRecordingResponse_Event_Size{Size: &pb.TerminalSize{Cols: cols, Rows: rows}}
	return event
}

func shoot(events ...*pb.GetRecordingResponse_Event) (frames []frame) {
	f := film{camera: newCamera(), emit: func(next frame) error { frames = append(frames, next); return nil }}
	for _, event := range events {
		_ = f.add(event)
	}
	_ = f.flush()
	return frames
}

func TestFramesHoldWhatChanged(t *testing.T) {
	got := shoot(resized(0, 10, 3), wrote(5, "\x1b[?25la\r\n"), wrote(100, "\x1b[7;31mb"), wrote(200, "\x1b[m"), wrote(300, "\x1b[2K"), resized(400, -1, 1<<30))
	want := []frame{
		{5, 10, 3, map[int][]span{0: {{Text: "a"}}}},
		{100, 0, 0, map[int][]span{1: {{Text: "b", Color: plainBackground, Background: palette[1]}}}},
		{300, 0, 0, map[int][]span{1: {}}},
		{400, 1, 500, map[int][]span{0: {{Text: "a"}}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestALongRecordingGetsFewerFrames(t *testing.T) {
	events := []*pb.GetRecordingResponse_Event{resized(0, 10, 1)}
	f := film{camera: newCamera(), weight: 5 * coarsenBytes}
	for i := range 100 {
		events = append(events, wrote(i*40, "\r"+strings.Repeat("x", i%5)+"\x1b[K"))
	}
	frames := 0
	f.emit = func(frame) error { frames++; return nil }
	for _, event := range events {
		_ = f.add(event)
	}
	if all := len(shoot(events...)); all != 100 || frames != 3 {
		t.Errorf("%d frames at first, and %d late in a recording", all, frames)
	}
}
