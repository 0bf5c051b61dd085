//go:build unix

package proctree

import (
	"syscall"
	"time"
)

// sessionBackend is for systems with neither cgroups nor subreapers. A tree is
// its session and whatever still descends from that. It loses a process that
// both leaves the session and outlives its parent, and nothing ends its trees
// if the host is killed.
type sessionBackend struct{}

func (sessionBackend) close() error { return nil }

func (sessionBackend) start(spec Spec) (*Tree, error) {
	pid, err := spawn(spec, spec.descriptors(), syscall.SysProcAttr{})
	if err != nil {
		return nil, err
	}
	s := &session{id: pid, looksEmpty: make(chan struct{}, 1)}
	t := newTree(pid, s)
	go func() {
		status, _ := reapStatus(pid, 0)
		if len(s.members()) == 0 {
			t.finish(status, nil)
		} else {
			t.finish(status, s.awaitEmpty)
		}
	}()
	return t, nil
}

type session struct {
	id int
	// looksEmpty lets the quick polling of an End cut awaitEmpty's pause short.
	looksEmpty chan struct{}
}

func (s *session) members() []member {
	table := processTable()
	var roots []member
	for _, m := range table {
		if m.session == s.id {
			roots = append(roots, m)
		}
	}
	members := living(withDescendants(roots, childrenIn(table)))
	if len(members) == 0 {
		select {
		case s.looksEmpty <- struct{}{}:
		default:
		}
	}
	return members
}

func (s *session) kill() { listedGroup(s.members).kill() }

func (s *session) recycle() {}

func (s *session) awaitEmpty() {
	for pause := 10 * time.Millisecond; len(s.members()) > 0; pause = min(2*pause, time.Second) {
		select {
		case <-s.looksEmpty:
		case <-time.After(pause):
		}
	}
}
