package rpc

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

// wire stands in for a socket, and counts its system calls.
type wire struct {
	net.Conn
	bytes bytes.Buffer
	calls int
}

func (w *wire) Read(into []byte) (int, error)  { w.calls++; return w.bytes.Read(into) }
func (w *wire) Write(data []byte) (int, error) { w.calls++; return w.bytes.Write(data) }

// recording stands in for TLS, which writes each record by itself.
type recording struct{ net.Conn }

func (r recording) Write(data []byte) (int, error) {
	for record := range slices.Chunk(data, recordBytes) {
		if _, err := r.Conn.Write(record); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func TestBatchesKeepTheBytesAndHoldNothingBack(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789abcdefg"), plainBatch/17+1)
	seeded.Check(t, func(t *rapid.T) {
		socket := &wire{}
		below := &recordConn{Conn: socket}
		conn := &batchConn{recording{below}, below}
		sizes := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(1, plainBatch), rapid.SampledFrom([]int{recordBytes, recordBytes + 1, plainBatch})), 1, 4).Draw(t, "sizes")
		var sent []byte
		for i, size := range sizes {
			written, err := conn.Write(text[:size])
			if sent = append(sent, text[:size]...); err != nil || written != size || socket.bytes.Len() != len(sent) || socket.calls != i+1 {
				t.Fatalf("write %d: %d of %d bytes are out after %d calls (%v)", i, socket.bytes.Len(), len(sent), socket.calls, err)
			}
		}
		var got bytes.Buffer
		socket.calls = 0
		_, err := io.CopyBuffer(struct{ io.Writer }{&got}, below, make([]byte, recordBytes))
		if err != nil || !bytes.Equal(got.Bytes(), sent) || socket.calls > len(sizes)+2 {
			t.Fatalf("read %d of %d bytes in %d calls (%v)", got.Len(), len(sent), socket.calls, err)
		} else if below.unsent != nil || below.received != nil {
			t.Fatal("the idle connection holds a buffer")
		}
	})
}
