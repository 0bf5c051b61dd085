package stack

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Balancer is what a Service is to pods: it gives each connection to a target that takes it.
type Balancer struct {
	// Prefer is the target that it tries first.
	Prefer   atomic.Int32
	listener net.Listener
	targets  []string
	open     sync.Map
	// While either way is muted, new connections are refused.
	mutedOut, mutedBack atomic.Bool
}

// NewBalancer starts one on a free loopback port.
func NewBalancer(targets ...string) (*Balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &Balancer{listener: listener, targets: targets}
	go b.serve()
	return b, nil
}

func (b *Balancer) serve() {
	for {
		near, err := b.listener.Accept()
		if err != nil {
			return
		}
		go b.pass(near)
	}
}

func (b *Balancer) pass(near net.Conn) {
	b.open.Store(near, nil)
	defer b.open.Delete(near)
	defer near.Close()
	if b.mutedOut.Load() || b.mutedBack.Load() {
		return
	}
	for i := range b.targets {
		if far, err := net.Dial("tcp", b.targets[(int(b.Prefer.Load())+i)%len(b.targets)]); err == nil {
			go func() {
				defer far.Close()
				_, _ = io.Copy(mutable{far, &b.mutedOut}, near)
			}()
			_, _ = io.Copy(mutable{near, &b.mutedBack}, far)
			return
		}
	}
}

type mutable struct {
	to    io.Writer
	muted *atomic.Bool
}

func (m mutable) Write(data []byte) (int, error) {
	if m.muted.Load() {
		return len(data), nil
	}
	return m.to.Write(data)
}

// Address is where it listens.
func (b *Balancer) Address() string { return b.listener.Addr().String() }

// Mute drops what is sent to the targets, or back from them, or both, until Cut.
func (b *Balancer) Mute(out, back bool) {
	b.mutedOut.Store(out)
	b.mutedBack.Store(back)
}

// Cut breaks the connections that it carries.
func (b *Balancer) Cut() {
	for conn := range b.open.Range {
		_ = conn.(net.Conn).Close()
	}
	b.Mute(false, false)
}

// Close stops it.
func (b *Balancer) Close() error {
	defer b.Cut()
	return b.listener.Close()
}
