package sandboxes

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/reins/reins/services/buffers"
)

// door is the one listener for the connections of every backend.
type door struct {
	// ctx ends when it closes, and with it what workers counts.
	ctx   context.Context
	shut  context.CancelFunc
	conns chan net.Conn

	// mu keeps workers from growing once it is waited for.
	mu      sync.Mutex
	workers sync.WaitGroup
}

func newDoor() *door {
	d := &door{conns: make(chan net.Conn)}
	d.ctx, d.shut = context.WithCancel(context.Background())
	return d
}

// work runs a job that ends with ctx.
func (d *door) work(job func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		go job()
	} else {
		d.workers.Go(job)
	}
}

// admit hands a connection to the server.
func (d *door) admit(conn net.Conn) {
	buffers.FitSocket(conn)
	select {
	case d.conns <- conn:
	case <-d.ctx.Done():
		_ = conn.Close()
	}
}

// admitFrom takes over a listener.
func (d *door) admitFrom(listener net.Listener) {
	context.AfterFunc(d.ctx, func() { _ = listener.Close() })
	d.work(func() {
		for {
			switch conn, err := listener.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(100 * time.Millisecond) // out of descriptors
			default:
				d.admit(conn)
			}
		}
	})
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.conns:
		return conn, nil
	case <-d.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	d.mu.Lock()
	d.shut()
	d.mu.Unlock()
	d.workers.Wait()
	return nil
}

func (*door) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: "sandboxes"} }
