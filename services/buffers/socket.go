package buffers

import "net"

// FitSocket lets a Unix socket hold a flood's batches. Unlike TCP's, its buffer does not grow by itself.
// The size is only a limit, so an idle socket costs no more. Other connections stay as they are.
func FitSocket(conn net.Conn) {
	if local, ok := conn.(*net.UnixConn); ok {
		_ = local.SetWriteBuffer(1 << 20)
	}
}

// FittingListener does FitSocket to what it accepts.
type FittingListener struct{ net.Listener }

// Accept implements net.Listener.
func (l FittingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	FitSocket(conn)
	return conn, err
}
