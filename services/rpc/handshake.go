package rpc

import (
	"io"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
)

const lingerTime = time.Second

// explainingCredentials let a refused client read why. In TLS 1.3 it believes
// the handshake done and writes, so an immediate close would show it only a broken pipe.
type explainingCredentials struct {
	credentials.TransportCredentials
}

func (c explainingCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	held := &heldConn{Conn: raw, held: true}
	conn, info, err := c.TransportCredentials.ServerHandshake(held)
	if held.held = false; err != nil {
		_ = raw.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.CopyN(io.Discard, raw, 1<<16)
	}
	return conn, info, err
}

// heldConn ignores Close during the handshake. gRPC closes the connection after a failed one.
type heldConn struct {
	net.Conn
	held bool
}

func (c *heldConn) Close() error {
	if c.held {
		return nil
	}
	return c.Conn.Close()
}
