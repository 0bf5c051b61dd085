package proctree

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Status says how a tree's first process ended.
type Status struct {
	Code    int    // the exit code, or -1 if it did not exit by itself
	Signal  string // such as "SIGUSR1", or "SIG40" for one with no name
	Unknown bool   // its keeper was killed, and the outcome with it
}

var unknownStatus = Status{Code: -1, Unknown: true}

// A container holds one tree on behalf of a backend.
type container interface {
	group
	// recycle is the last call, made once the tree is gone and released.
	recycle()
}

// A Tree is a command and all its descendants. It is safe for concurrent use.
// A goroutine of the backend watches it until it is gone.
type Tree struct {
	pid          int
	status       Status // set before exited closes
	exited, gone chan struct{}
	killed       atomic.Bool
	oomKills     uint64 // before it started

	// mu keeps box from passing to another command while it is in use.
	mu       sync.Mutex
	box      container
	released bool
}

func newTree(pid int, box container) *Tree {
	return &Tree{pid: pid, box: box, exited: make(chan struct{}), gone: make(chan struct{})}
}

// Pid is the first process's id, or 0 if its keeper was killed before telling it.
func (t *Tree) Pid() int { return t.pid }

// Exited is closed when the first process has ended.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Status is valid once Exited is closed.
func (t *Tree) Status() Status { return t.status }

// SawOOM reports whether the kernel has killed for memory since the tree
// started: in this process's cgroup if that counts kills, else on the machine.
func (t *Tree) SawOOM() bool { return oomKills() > t.oomKills }

// Gone is closed when the whole tree has ended. If the first process left
// nothing running, that is before Exited is closed.
func (t *Tree) Gone() <-chan struct{} { return t.gone }

// Members lists the living processes, parents first.
func (t *Tree) Members() []Process { return processes(t.members()) }

// Signal sends a signal, such as "SIGINT", to the whole tree, parents first.
// A tree that has gone is no error.
func (t *Tree) Signal(name string) error {
	if err := checkSignal(name); err != nil {
		return err
	}
	if name == sigKill {
		t.kill()
		return nil
	}
	var errs []error
	for _, m := range t.members() {
		if err := m.signal(name); err != nil {
			errs = append(errs, fmt.Errorf("send %s to %s (pid %d): %w", name, m.Name, m.Pid, err))
		}
	}
	return errors.Join(errs...)
}

// End sends first ("SIGTERM" or "SIGKILL") to the whole tree, wakes what is
// stopped, and sends SIGKILL after 2 s. It returns once the tree is gone and
// Status is valid, or when something has outlasted SIGKILL by 5 s.
// Signal("SIGKILL") from another goroutine hastens it.
func (t *Tree) End(first string) Ending {
	if checkSignal(first) != nil {
		first = sigTerm
	}
	e := ender{group: t, gone: t.goneWithin, hastened: t.killed.Load}.end(first)
	if isClosed(t.gone) {
		<-t.exited
	}
	return e
}

// Release is called exactly once, after Gone or End. What contains the tree is
// freed at once or, if there are survivors, when they have gone.
func (t *Tree) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.released {
		panic("proctree: tree released twice")
	}
	t.released = true
	if isClosed(t.gone) {
		t.box.recycle()
	}
}

func (t *Tree) members() []member {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isClosed(t.gone) {
		return nil
	}
	return t.box.members()
}

func (t *Tree) kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !isClosed(t.gone) {
		t.killed.Store(true)
		t.box.kill()
	}
}

func (t *Tree) goneWithin(d time.Duration) bool {
	if d <= 0 {
		return isClosed(t.gone)
	}
	select {
	case <-t.gone:
		return true
	case <-time.After(d):
		return false
	}
}

// finish is how a backend reports the first process's end. rest is nil if
// nothing else is left; otherwise it blocks until that is so.
func (t *Tree) finish(status Status, rest func()) {
	t.status = status
	if rest == nil {
		defer close(t.exited)
	} else {
		close(t.exited)
		rest()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.gone)
	if t.released {
		t.box.recycle()
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
