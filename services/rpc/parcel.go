package rpc

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/services/buffers"
)

// Field names a field of bytes by its number, after those of the messages that lead to it.
type Field []protowire.Number

// Parcel is a message with one field of bytes held apart, in the buffers that
// they came in, so that they pass through a process without being copied. Give
// it to SendMsg or RecvMsg. On the wire it is an ordinary message.
type Parcel struct {
	// Message has the other fields.
	Message proto.Message
	// Field says where Data belongs. It is nil if there is none.
	Field Field
	// Data is freed by whoever made or received the parcel. Sending takes a reference of its own.
	Data mem.BufferSlice
	// Wanted lists the fields that a receiver takes apart. One stays in the message unless it was sent first.
	Wanted []Field
}

// Own returns a buffer that goes back to the pool once it is freed. Nothing else may refer to data.
func Own(data []byte) mem.BufferSlice { return mem.BufferSlice{mem.NewBuffer(&data, buffers.Pool{})} }

// Join frees data, and returns its bytes in one buffer of the pool.
func Join(data mem.BufferSlice) []byte {
	defer data.Free()
	joined := buffers.Get(data.Len())
	data.CopyTo(joined)
	return joined
}

// Slice returns a new reference to a range of bytes.
func Slice(data mem.BufferSlice, from, to int) (part mem.BufferSlice) {
	for _, buffer := range data {
		size := buffer.Len()
		if start, end := max(from, 0), min(to, size); start < end {
			part = append(part, buffer.Slice(start, end))
		}
		if from, to = from-size, to-size; to <= 0 {
			break
		}
	}
	return part
}

// codec is gRPC's own for protocol buffers, but knows parcels and uses our pool.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) (mem.BufferSlice, error) {
	switch value := value.(type) {
	case proto.Message:
		return marshal(value)
	case *Parcel:
		rest, err := marshal(value.Message)
		if err != nil || value.Field == nil {
			return rest, err
		}
		var header []byte
		for _, number := range slices.Backward(value.Field) {
			tag := protowire.AppendTag(nil, number, protowire.BytesType)
			header = append(protowire.AppendVarint(tag, uint64(len(header)+value.Data.Len())), header...)
		}
		value.Data.Ref()
		return slices.Concat(mem.BufferSlice{mem.SliceBuffer(header)}, value.Data, rest), nil
	}
	return nil, fmt.Errorf("a %T is not a message", value)
}

func marshal(message proto.Message) (mem.BufferSlice, error) {
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(buffers.Get(proto.Size(message))[:0], message)
	return Own(data), err
}

func (codec) Unmarshal(wire mem.BufferSlice, value any) error {
	switch value := value.(type) {
	case proto.Message:
		return unmarshal(wire, value)
	case *Parcel:
		value.Field, value.Data = nil, nil
		for _, field := range value.Wanted {
			if from, to, found := leading(wire, field); found {
				rest := Slice(wire, to, wire.Len())
				defer rest.Free()
				value.Field, value.Data = field, Slice(wire, from, to)
				return unmarshal(rest, value.Message)
			}
		}
		return unmarshal(wire, value.Message)
	}
	return fmt.Errorf("a %T is not a message", value)
}

func unmarshal(wire mem.BufferSlice, message proto.Message) error {
	whole := wire.MaterializeToBuffer(buffers.Pool{})
	defer whole.Free()
	return proto.Unmarshal(whole.ReadOnlyData(), message)
}

// leading finds a field's bytes, if a message starts with them and the messages that lead to them hold nothing else.
func leading(wire mem.BufferSlice, field Field) (from, to int, found bool) {
	var start [32]byte
	head, total := start[:wire.CopyTo(start[:])], wire.Len()
	for depth, wanted := range field {
		number, kind, tagSize := protowire.ConsumeTag(head[from:])
		if number != wanted || kind != protowire.BytesType {
			return 0, 0, false
		}
		length, lengthSize := protowire.ConsumeVarint(head[from+tagSize:])
		from += tagSize + lengthSize
		if lengthSize < 0 || length > uint64(total-from) || depth > 0 && from+int(length) != to {
			return 0, 0, false
		}
		to = from + int(length)
	}
	return from, to, true
}
