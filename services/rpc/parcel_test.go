package rpc

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/buffers"
	"github.com/reins/reins/services/seeded"
)

// inFrames cuts bytes into pooled buffers, as a connection does.
func inFrames(data []byte, size int) (frames mem.BufferSlice) {
	for frame := range slices.Chunk(data, size) {
		frames = append(frames, mem.Copy(frame, buffers.Pool{}))
	}
	return frames
}

func stdinOf(data []byte, eof bool) *pb.ExecStreamRequest {
	return &pb.ExecStreamRequest{Message: &pb.ExecStreamRequest_Stdin_{Stdin: &pb.ExecStreamRequest_Stdin{Data: data, Eof: eof}}}
}

func TestAParcelIsAnOrdinaryMessageOnTheWire(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		data := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "block"), rapid.IntRange(1, 400).Draw(t, "copies"))
		frame, reply, call := rapid.IntRange(1, 5000).Draw(t, "frame"), &pb.LaneRequest_Reply{Reply: &pb.Reply{Id: 7}}, &pb.Call{RunId: "run"}
		for _, c := range []struct {
			field       Field
			rest, whole proto.Message
		}{
			{StdoutField, &pb.ExecStreamResponse{}, &pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_Stdout{Stdout: data}}},
			{StderrField, &pb.ExecStreamResponse{}, &pb.ExecStreamResponse{Message: &pb.ExecStreamResponse_Stderr{Stderr: data}}},
			{StdinField, &pb.ExecStreamRequest{}, stdinOf(data, false)},
			{StdinField, stdinOf(nil, true), stdinOf(data, true)},
			{LaneField, &pb.LaneRequest{Message: reply}, &pb.LaneRequest{Message: reply, Data: data}},
			{LaneField, &pb.LaneResponse{Call: call}, &pb.LaneResponse{Call: call, Data: data}},
		} {
			sent := &Parcel{Message: c.rest, Field: c.field, Data: inFrames(data, frame)}
			wire, err := codec{}.Marshal(sent)
			sent.Data.Free()
			plain := c.whole.ProtoReflect().New().Interface()
			if err != nil || proto.Unmarshal(wire.Materialize(), plain) != nil || !proto.Equal(plain, c.whole) {
				t.Fatalf("field %v reads as %.200v (%v)", c.field, plain, err)
			}
			got := &Parcel{Message: plain, Wanted: []Field{{9}, c.field}}
			frames := inFrames(wire.Materialize(), frame)
			err = codec{}.Unmarshal(frames, got)
			frames.Free()
			if err != nil || !slices.Equal(got.Field, c.field) || !bytes.Equal(Join(got.Data), data) || !proto.Equal(got.Message, c.rest) {
				t.Fatalf("field %v arrives as %v with %.200v (%v)", c.field, got.Field, got.Message, err)
			}
		}
	})
}

func TestAParcelTakesWhatOtherEncodersSend(t *testing.T) {
	wire, _ := proto.Marshal(stdinOf([]byte("last"), true))
	message := &pb.ExecStreamRequest{}
	parcel := &Parcel{Message: message, Wanted: []Field{StdinField}}
	if err := (codec{}).Unmarshal(inFrames(wire, 3), parcel); err != nil || parcel.Field != nil || !proto.Equal(message, stdinOf([]byte("last"), true)) {
		t.Errorf("got field %v and %v (%v)", parcel.Field, message, err)
	}
	wire, _ = proto.Marshal(stdinOf(make([]byte, 300), false))
	for size := 1; size < len(wire); size++ {
		if err := (codec{}).Unmarshal(inFrames(wire[:size], 7), parcel); err == nil {
			t.Fatalf("the first %d bytes of a message were taken for a whole one", size)
		}
	}
}
