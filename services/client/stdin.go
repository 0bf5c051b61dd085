package client

import (
	"context"
	"errors"
	"io"
	"os"
	"sort"

	"google.golang.org/grpc/mem"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/buffers"
	"github.com/reins/reins/services/rpc"
)

const (
	stdinChunk = 256 << 10
	// Behind stdinChunk that the host has yet to take, bytes pile up to a message of stdinBatch.
	stdinBatch = 1 << 20
	// stdinLead is how much may be read before the host has it.
	stdinLead = 4 << 20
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
	data   mem.Buffer
}

func (b *stdinBuffer) fill(ctx context.Context, source io.Reader) error {
	buffer := make([]byte, stdinChunk)
	for b.await(ctx, func() bool { return b.end-b.start < stdinLead }) {
		size, err := source.Read(buffer)
		if file, ok := source.(*os.File); ok {
			buffers.FitPipe(file, size)
		}
		b.update(func() {
			if size > 0 {
				b.chunks, b.end = append(b.chunks, chunk{b.end, mem.Copy(buffer[:size], buffers.Pool{})}), b.end+int64(size)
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
			b.chunks[0].data.Free()
			b.chunks[0], b.chunks = chunk{}, b.chunks[1:]
		}
		b.start = offset
	})
}

// send writes stdin from an offset on, until its end or that of the stream.
func (b *stdinBuffer) send(ctx context.Context, stream pb.ExecService_ExecStreamClient, offset int64) {
	for eof := false; !eof; {
		next := &rpc.Parcel{Message: &pb.ExecStreamRequest{}, Field: rpc.StdinField}
		ready := b.await(ctx, func() bool {
			if offset-b.start >= stdinChunk && b.end-offset < stdinBatch && !b.eof {
				return false
			}
			first := sort.Search(len(b.chunks), func(i int) bool { return b.chunks[i].offset >= offset })
			for full, rest := offset+stdinBatch, b.chunks[first:]; len(rest) > 0 && offset < full; rest = rest[1:] {
				next.Data, offset = append(next.Data, rest[0].data), offset+int64(rest[0].data.Len())
			}
			next.Data.Ref()
			eof = b.eof && offset == b.end
			return len(next.Data) > 0 || eof
		})
		if eof {
			next.Message = &pb.ExecStreamRequest{Message: &pb.ExecStreamRequest_Stdin_{Stdin: &pb.ExecStreamRequest_Stdin{Eof: true}}}
		}
		sent := ready && stream.SendMsg(next) == nil
		if next.Data.Free(); !sent {
			return
		}
	}
}
