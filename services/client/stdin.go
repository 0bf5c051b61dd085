package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sort"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	stdinChunk = 256 << 10
	// stdinLead is how much may be read before the host has it.
	stdinLead = 2 << 20
)

// stdinBuffer keeps stdin until the host has it, so that it can be sent again.
type stdinBuffer struct {
	monitor
	chunks []chunk
	// start and end are the offsets around chunks.
	start, end int64
	eof        bool
}

type chunk struct {
	offset int64
	data   []byte
}

func (b *stdinBuffer) fill(ctx context.Context, source io.Reader) error {
	buffer := make([]byte, stdinChunk)
	for b.await(ctx, func() bool { return b.end-b.start < stdinLead }) {
		size, err := source.Read(buffer)
		b.update(func() {
			if size > 0 {
				b.chunks, b.end = append(b.chunks, chunk{b.end, bytes.Clone(buffer[:size])}), b.end+int64(size)
			}
			b.eof = errors.Is(err, io.EOF)
		})
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *stdinBuffer) oldest() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.start
}

func (b *stdinBuffer) accepted(offset int64) {
	b.update(func() {
		for len(b.chunks) > 0 && b.chunks[0].offset < offset {
			b.chunks[0], b.chunks = chunk{}, b.chunks[1:]
		}
		b.start = offset
	})
}

// send writes stdin from an offset on, until its end or that of the stream.
func (b *stdinBuffer) send(ctx context.Context, stream pb.ExecService_ExecStreamClient, offset int64) {
	for next := (&pb.ExecStreamRequest_Stdin{}); !next.Eof; {
		next = &pb.ExecStreamRequest_Stdin{}
		ready := b.await(ctx, func() bool {
			// Whatever has piled up goes as one message.
			first := sort.Search(len(b.chunks), func(i int) bool { return b.chunks[i].offset >= offset })
			for _, pending := range b.chunks[first:] {
				if next.Data = append(next.Data, pending.data...); len(next.Data) >= stdinChunk {
					break
				}
			}
			offset += int64(len(next.Data))
			next.Eof = b.eof && offset == b.end
			return len(next.Data) > 0 || next.Eof
		})
		if !ready || stream.Send(&pb.ExecStreamRequest{Message: &pb.ExecStreamRequest_Stdin_{Stdin: next}}) != nil {
			return
		}
	}
}
