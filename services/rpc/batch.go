package rpc

import (
	"context"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"

	"github.com/reins/reins/services/buffers"
)

const (
	// recordBytes is the most that a TLS record holds.
	recordBytes = 16 << 10
	// batchBytes is the most that goes through one system call.
	batchBytes = 256 << 10
	// plainBatch leaves room in a batch for the records' own bytes.
	plainBatch = batchBytes - recordBytes
)

// These make bulk data cheap. gRPC needs no read buffer, since TLS has one, and holds a write buffer only while it writes.
func bulkServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}), experimental.BufferPool(buffers.Pool{}), grpc.ReadBufferSize(0), grpc.WriteBufferSize(plainBatch),
	}
}

func bulkDialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})), experimental.WithBufferPool(buffers.Pool{}), grpc.WithReadBufferSize(0), grpc.WithWriteBufferSize(plainBatch),
	}
}

// batching is TLS that moves many records with one system call, where crypto/tls makes one for each.
type batching struct {
	credentials.TransportCredentials
}

func (b batching) Clone() credentials.TransportCredentials {
	return batching{b.TransportCredentials.Clone()}
}

func (b batching) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	buffers.FitSocket(raw)
	below := &recordConn{Conn: raw}
	return below.beneath(b.TransportCredentials.ClientHandshake(ctx, authority, below))
}

func (b batching) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	below := &recordConn{Conn: raw}
	return below.beneath(b.TransportCredentials.ServerHandshake(below))
}

// batchConn lies above TLS. It has one writer at a time.
type batchConn struct {
	net.Conn
	below *recordConn
}

// Write sends the batch with its last record, so that it waits for the network only inside TLS, where Close can interrupt it.
func (c *batchConn) Write(data []byte) (int, error) {
	held := max(len(data)-1, 0) / recordBytes * recordBytes
	if held > 0 {
		c.below.holding.Store(true)
		written, err := c.Conn.Write(data[:held])
		if c.below.holding.Store(false); err != nil {
			return written, err
		}
	}
	written, err := c.Conn.Write(data[held:])
	return held + written, err
}

// recordConn lies below TLS, which makes one Read and one Write at a time. It has buffers only during a flood.
type recordConn struct {
	net.Conn
	holding atomic.Bool
	unsent  []byte

	// flooded says that the last read was a large one.
	flooded bool
	// unread is the end of received.
	received, unread []byte
}

func (c *recordConn) beneath(secure net.Conn, info credentials.AuthInfo, err error) (net.Conn, credentials.AuthInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	return &batchConn{secure, c}, info, nil
}

func (c *recordConn) Write(record []byte) (int, error) {
	holding := c.holding.Load()
	if c.unsent == nil && !holding {
		return c.Conn.Write(record)
	} else if c.unsent == nil {
		c.unsent = buffers.Get(batchBytes)[:0]
	}
	if c.unsent = append(c.unsent, record...); holding {
		return len(record), nil
	}
	_, err := c.Conn.Write(c.unsent)
	buffers.Put(c.unsent)
	if c.unsent = nil; err != nil {
		return 0, err
	}
	return len(record), nil
}

func (c *recordConn) Read(into []byte) (int, error) {
	if c.received == nil && !c.flooded {
		size, err := c.Conn.Read(into)
		c.flooded = size == len(into) && size >= recordBytes
		return size, err
	} else if c.received == nil {
		buffer := buffers.Get(batchBytes)
		size, err := c.Conn.Read(buffer)
		if size == 0 {
			return 0, err
		}
		c.received, c.unread, c.flooded = buffer, buffer[:size], size >= len(buffer)/2
	}
	size := copy(into, c.unread)
	if c.unread = c.unread[size:]; len(c.unread) == 0 {
		buffers.Put(c.received)
		c.received, c.unread = nil, nil
	}
	return size, nil
}
