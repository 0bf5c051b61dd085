package proctree

import (
	"iter"
	"os"
	"os/signal"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// guardCgroup is the guardian's job beside the cgroup backend.
func guardCgroup() int {
	awaitHangUp()
	if cgroup(os.Args[1]).clear(sigTerm) != nil {
		return 1
	}
	return 0
}

// A nursery is the parent of all keepers, and a subreaper, so any other child
// it has comes from the tree of a killed keeper. The host could not play this
// part: it cannot tell such orphans from children it started in other ways.
//
// It holds a copy of each keeper's socket until that keeper and its tree have
// gone, so for the host the end of the socket means just that.
type nursery struct {
	mu      sync.Mutex  // held across spawning, reaping and listing children
	sockets map[int]int // by keeper's pid

	sweeping sync.Mutex     // so that no orphan is signalled twice over
	open     sync.WaitGroup // counts sockets
}

// guardKeepers is the guardian's job beside the keeper backend. Each frame
// from the host carries the socket for a new keeper.
func guardKeepers() int {
	if becomeSubreaper() != nil {
		return 1
	}
	n := &nursery{sockets: map[int]int{}}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	go func() { // ends with the process
		for range deaths {
			n.reap()
		}
	}()
	for {
		_, sockets, err := receiveFrame()
		if err != nil {
			break
		}
		for _, socket := range sockets {
			n.spawn(socket)
		}
	}
	n.dismiss()
	n.open.Wait()
	return 0
}

func (n *nursery) spawn(socket int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	pid, err := spawnHelper(socket, keeperName)
	spawnReport(pid, err).send(socket)
	if err != nil {
		closeFD(socket)
		return
	}
	n.sockets[pid] = socket
	n.open.Add(1)
}

// dismiss hangs up on every keeper in the host's stead.
func (n *nursery) dismiss() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, socket := range n.sockets {
		_ = unix.Shutdown(socket, unix.SHUT_RD)
	}
}

func (n *nursery) reap() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for pid, ws := range reapReady(unix.WUNTRACED) {
		socket, isKeeper := n.sockets[pid]
		switch {
		case !isKeeper:
		case ws.Stopped():
			_ = unix.Kill(pid, unix.SIGCONT) // a stopped keeper would never report
		default:
			delete(n.sockets, pid)
			go n.bury(socket, ws)
		}
	}
}

// bury ends what a dead keeper left. One that exited with 0 left nothing.
func (n *nursery) bury(socket int, ws unix.WaitStatus) {
	defer n.open.Done()
	defer closeFD(socket)
	if ws == 0 {
		return
	}
	n.sweeping.Lock()
	defer n.sweeping.Unlock()
	ender{
		group: listedGroup(func() []member { return living(n.orphans()) }),
		gone:  polled(func() bool { return len(n.orphans()) == 0 }),
	}.end(sigTerm)
}

// orphans includes those not yet reaped.
func (n *nursery) orphans() []member {
	n.mu.Lock()
	defer n.mu.Unlock()
	childrenOf := childLister()
	return withDescendants(slices.DeleteFunc(childrenOf(os.Getpid()), func(m member) bool {
		_, isKeeper := n.sockets[m.Pid]
		return isKeeper
	}), childrenOf)
}

// reapReady collects every child that has something to report, without waiting.
func reapReady(options int) iter.Seq2[int, unix.WaitStatus] {
	return func(yield func(int, unix.WaitStatus) bool) {
		for {
			if pid, ws, _ := reap(-1, options|unix.WNOHANG|unix.WALL); pid <= 0 || !yield(pid, ws) {
				return
			}
		}
	}
}
