package rpc

import (
	"io"
	"net"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/reins/reins/services/seats"
)

const (
	lingerTime = time.Second
	// A stranger, who can only be joining, gets this much of each.
	strangerBytes = 64 << 10
	strangerTime  = 30 * time.Second
)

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
	} else if len(info.(credentials.TLSInfo).State.VerifiedChains) == 0 {
		time.AfterFunc(strangerTime, func() { _ = raw.Close() })
		conn = &rationedConn{conn, io.LimitReader(conn, strangerBytes)}
	} else {
		seats.Claim(raw, idOf(info).String())
	}
	return conn, info, err
}

type rationedConn struct {
	net.Conn
	ration io.Reader
}

func (c *rationedConn) Read(data []byte) (int, error) { return c.ration.Read(data) }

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
