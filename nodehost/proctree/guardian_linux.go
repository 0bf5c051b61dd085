package proctree

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A guardian is the host's handle on the one process that cleans up after it,
// which it replaces if it dies.
type guardian struct {
	args []string
	conn atomic.Pointer[os.File] // to the present process

	mu         sync.Mutex // orders a replacement against close
	stop, done chan struct{}
}

func startGuardian(args ...string) (*guardian, error) {
	g := &guardian{args: append([]string{guardianName}, args...), stop: make(chan struct{}), done: make(chan struct{})}
	pid, err := g.spawn()
	if err != nil {
		return nil, fmt.Errorf("start the guardian process: %w", err)
	}
	go g.supervise(pid)
	return g, nil
}

func (g *guardian) spawn() (pid int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if isClosed(g.stop) {
		return 0, os.ErrClosed
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return 0, err
	}
	defer closeFD(theirs)
	if pid, err = spawnHelper(theirs, g.args...); err != nil {
		_ = conn.Close()
		return 0, err
	}
	g.conn.Store(conn)
	return pid, nil
}

// supervise runs until close. A replacement is immediate, unless the last
// one failed or died young.
func (g *guardian) supervise(pid int) {
	defer close(g.done)
	for {
		earliest := time.Now().Add(250 * time.Millisecond)
		if pid != 0 {
			conn := g.conn.Load()
			_, _ = io.ReadFull(conn, make([]byte, 1)) // it never writes, so this waits for its end
			_ = conn.Close()
			_, _, _ = reap(pid, 0)
		}
		select {
		case <-g.stop:
			return
		case <-time.After(time.Until(earliest)):
			pid, _ = g.spawn()
		}
	}
}

// close looks to the guardian like the host's death, and waits for it to finish.
func (g *guardian) close() {
	g.mu.Lock()
	close(g.stop)
	hangUp(g.conn.Load())
	g.mu.Unlock()
	<-g.done
}
