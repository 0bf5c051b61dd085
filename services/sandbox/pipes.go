package sandbox

import (
	"errors"
	"net"
	"os"
	"time"
)

// Pipes is a connection over a relay's stdin and stdout.
type Pipes struct {
	In, Out *os.File
	// Closed is called by each Close.
	Closed func()
}

func (p *Pipes) Read(data []byte) (int, error)  { return p.In.Read(data) }
func (p *Pipes) Write(data []byte) (int, error) { return p.Out.Write(data) }

// Close implements net.Conn.
func (p *Pipes) Close() error {
	defer p.Closed()
	return errors.Join(p.In.Close(), p.Out.Close())
}

// LocalAddr implements net.Conn.
func (*Pipes) LocalAddr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "relay"} }

// RemoteAddr implements net.Conn.
func (p *Pipes) RemoteAddr() net.Addr { return p.LocalAddr() }

// SetDeadline implements net.Conn.
func (p *Pipes) SetDeadline(t time.Time) error {
	return errors.Join(p.SetReadDeadline(t), p.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (p *Pipes) SetReadDeadline(t time.Time) error { return p.In.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (p *Pipes) SetWriteDeadline(t time.Time) error { return p.Out.SetWriteDeadline(t) }
