package proctree

import (
	"slices"
	"time"
)

const (
	sigTerm = "SIGTERM"
	sigKill = "SIGKILL"
	sigCont = "SIGCONT"

	termGrace = 2 * time.Second
	killGrace = 5 * time.Second
)

// Ending says what it took to end a tree.
type Ending struct {
	Signal    string    // the last one that was needed; empty if the tree had gone already
	Survivors []Process // what outlasted SIGKILL
}

// A group is a changing set of processes.
type group interface {
	// members lists the living ones, parents first.
	members() []member
	kill()
}

// An ender ends a group. Hosts, guardians and keepers all do it this way.
type ender struct {
	group group
	// gone waits at most that long for the group to be empty.
	gone func(time.Duration) bool
	// hastened, if set, reports that someone else has sent SIGKILL.
	hastened func() bool
}

func (e ender) end(first string) Ending {
	if e.gone(0) {
		return Ending{}
	}
	if first != sigKill && e.ask(first) {
		return Ending{Signal: first}
	}
	if repeat(killGrace, func(pause time.Duration) bool {
		e.group.kill()
		return e.gone(pause)
	}) {
		return Ending{Signal: sigKill}
	}
	return Ending{Signal: sigKill, Survivors: processes(e.group.members())}
}

// ask reports whether the signal alone emptied the group in time.
//
// A process forked just after a sweep misses it, but cannot be told from a
// signal handler's clean-up. So newcomers are signalled only when all that
// were signalled before them have gone.
func (e ender) ask(signal string) (gone bool) {
	hastened := func() bool { return e.hastened != nil && e.hastened() }
	asked := map[identity]bool{}
	repeat(termGrace, func(pause time.Duration) bool {
		members := e.group.members()
		if !slices.ContainsFunc(members, func(m member) bool { return asked[m.identity()] }) {
			for _, m := range members {
				asked[m.identity()] = true
				_ = m.signal(signal, sigCont) // what refuses ends up among the survivors
			}
		}
		gone = e.gone(pause)
		return gone || hastened()
	})
	return gone && !hastened()
}

// repeat calls step, with a growing pause for it to spend, until it reports
// success or the limit has passed.
func repeat(limit time.Duration, step func(pause time.Duration) bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		if step(min(pause, left)) {
			return true
		}
	}
}
