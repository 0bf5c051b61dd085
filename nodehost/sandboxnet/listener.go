package sandboxnet

import (
	"context"
	"net"
	"sync"
)

// boundedListener leaves further clients in the kernel's queue, so that commands can't use up the host's descriptors.
// Unlike netutil's, its connections can still be half-closed.
type boundedListener struct {
	*net.TCPListener
	ctx  context.Context
	held chan struct{}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	select {
	case l.held <- struct{}{}:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.held })
	conn, err := l.AcceptTCP()
	if err != nil {
		release()
		return nil, err
	}
	return &clientConn{TCPConn: conn, release: release}, nil
}

type clientConn struct {
	*net.TCPConn
	release func()
	// early is what came along with a CONNECT.
	early []byte
}

func (c *clientConn) Read(data []byte) (int, error) {
	if len(c.early) == 0 {
		return c.TCPConn.Read(data)
	}
	size := copy(data, c.early)
	c.early = c.early[size:]
	return size, nil
}

func (c *clientConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
