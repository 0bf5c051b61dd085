package proctree

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeperBackend has each command started by a keeper, a helper process to
// which every orphan of the tree is reparented:
//
//	host → guardian → keeper → command
//
// The host lists and signals a tree itself; the keeper only starts and reaps.
type keeperBackend struct {
	guardian *guardian
	idle     pool[*keeper]
}

func newKeeperBackend() (*keeperBackend, error) {
	g, err := startGuardian()
	if err != nil {
		return nil, err
	}
	b := &keeperBackend{guardian: g}
	// The first keeper shows that this works, and is ready for the first command.
	k, err := b.newKeeper()
	if err != nil {
		g.close()
		return nil, fmt.Errorf("start a keeper process: %w", err)
	}
	b.idle.put(k)
	return b, nil
}

func (b *keeperBackend) close() error {
	b.idle.close()
	b.guardian.close()
	return nil
}

// start tries again only if the command has certainly not run, which covers a
// keeper that died while idle and a guardian that is being replaced.
func (b *keeperBackend) start(spec Spec) (*Tree, error) {
	var (
		k       *keeper
		outcome report
		err     error
	)
	if !repeat(2*time.Second, func(pause time.Duration) bool {
		for k = b.idleKeeper(); k != nil; k = b.idleKeeper() {
			if outcome, err = k.offer(spec); err == nil {
				return true
			}
		}
		if k, err = b.newKeeper(); err == nil {
			if outcome, err = k.offer(spec); err == nil {
				return true
			}
		}
		time.Sleep(pause)
		return false
	}) {
		return nil, fmt.Errorf("no keeper process could take the command: %s", err.Error())
	}
	if outcome.kind == reportFailed {
		k.recycle()
		return nil, syscall.Errno(outcome.value)
	}
	t := newTree(int(outcome.value), k)
	go k.watch(t)
	return t, nil
}

// idleKeeper passes over those of a dead guardian, since nobody would end
// their trees if they were killed.
func (b *keeperBackend) idleKeeper() *keeper {
	for {
		k, ok := b.idle.get()
		if !ok || k.guardian == b.guardian.conn.Load() {
			return k
		}
		k.discard()
	}
}

// A keeper is the host's handle on one keeper process.
type keeper struct {
	home     *pool[*keeper]
	guardian *os.File // tells which guardian is its parent
	conn     *os.File
	process  member
	dead     bool // set before its tree is gone
}

func (b *keeperBackend) newKeeper() (*keeper, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	k := &keeper{home: &b.idle, guardian: b.guardian.conn.Load(), conn: conn}
	err = sendFrame(k.guardian, nil, theirs)
	closeFD(theirs)
	var outcome report
	if err == nil {
		outcome, err = receiveReport(conn)
	}
	if err == nil && outcome.kind == reportFailed {
		err = syscall.Errno(outcome.value)
	}
	if err != nil {
		k.discard()
		return nil, err
	}
	k.process, _ = inspect(int(outcome.value)) // if it has died already, offer will tell
	return k, nil
}

// offer asks the keeper to start a command. After an error the command has
// not run, and the keeper is discarded.
func (k *keeper) offer(spec Spec) (outcome report, err error) {
	fds := spec.descriptors()
	err = sendFrame(k.conn, encodeSpec(spec), int(fds[0]), int(fds[1]), int(fds[2]))
	runtime.KeepAlive(spec)
	if err == nil {
		outcome, err = receiveReport(k.conn)
	}
	// A keeper that dies with the request unread resets the connection. A plain
	// end means that it was read, and the command may be what killed it.
	if errors.Is(err, io.EOF) {
		return report{kind: reportStarted}, nil
	}
	if err != nil {
		k.discard()
	}
	return outcome, err
}

func (k *keeper) watch(t *Tree) {
	next := func() report {
		r, err := receiveReport(k.conn)
		k.dead = err != nil
		return r
	}
	switch r := next(); {
	case k.dead:
		t.finish(unknownStatus, nil)
	case r.kind == reportGone:
		t.finish(statusOf(unix.WaitStatus(r.value)), nil)
	default:
		t.finish(statusOf(unix.WaitStatus(r.value)), func() { next() })
	}
}

func (k *keeper) members() []member {
	members := descendants(k.process.Pid)
	if !k.process.exists() {
		return nil // the guardian is ending them, and the pid may be another's
	}
	return members
}

func (k *keeper) kill() { listedGroup(k.members).kill() }

func (k *keeper) recycle() {
	if k.dead {
		k.discard()
	} else {
		k.home.put(k)
	}
}

func (k *keeper) discard() { _ = k.conn.Close() }
