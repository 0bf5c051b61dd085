package proctree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cgroupBackend clones each command straight into a cgroup of its own:
//
//	<the host's cgroup>/reins-<hash of Name>-<random>/<number>
//
// The random part keeps a dead launcher's guardian away from its successor.
type cgroupBackend struct {
	root     cgroup
	lock     int // root, flocked for as long as this launcher lives
	guardian *guardian
	idle     pool[*cell]
	made     atomic.Uint64
}

func newCgroupBackend(name string) (*cgroupBackend, error) {
	own, err := ownCgroup()
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(name))
	prefix := own.file(fmt.Sprintf("reins-%x-", hash[:6]))
	for _, c := range own.children() {
		if strings.HasPrefix(string(c), prefix) {
			clearIfAbandoned(c)
		}
	}
	b := &cgroupBackend{root: cgroup(fmt.Sprintf("%s%08x", prefix, rand.Uint32()))}
	if err := os.Mkdir(string(b.root), 0o755); err != nil {
		return nil, err
	}
	if b.lock, err = lockCgroup(b.root); err != nil {
		return nil, errors.Join(err, b.root.remove())
	}
	if err = b.probe(); err == nil {
		b.guardian, err = startGuardian(string(b.root))
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *cgroupBackend) name() string { return path.Base(string(b.root)) }

func lockCgroup(c cgroup) (int, error) {
	fd, err := c.open()
	if err != nil {
		return -1, err
	}
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

// clearIfAbandoned gives no grace: a host must not start slowly, nor run
// beside commands that it has no record of.
func clearIfAbandoned(c cgroup) {
	if lock, err := lockCgroup(c); err == nil {
		_ = c.clear(sigKill) // the next launcher tries again
		closeFD(lock)
	}
}

// probe makes a real clone, since permissions, seccomp filters and the
// kernel's age each have a say.
func (b *cgroupBackend) probe() error {
	c, err := b.newCell()
	if err != nil {
		return err
	}
	defer b.idle.put(c)
	if err := unix.Access(c.path.file("cgroup.kill"), unix.W_OK); err != nil {
		return fmt.Errorf("cgroup.kill: %w", err)
	}
	// Only the exec, which comes after the clone, can fail in this way.
	_, _, err = c.spawn(Spec{Path: os.DevNull + "/probe"}, nil)
	if !errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("clone into a cgroup: %w", err)
	}
	return nil
}

func (b *cgroupBackend) close() error {
	b.idle.close()
	if b.guardian != nil {
		b.guardian.close()
	}
	defer closeFD(b.lock)
	return b.root.clear(sigKill)
}

func (b *cgroupBackend) start(spec Spec) (*Tree, error) {
	c, ok := b.idle.get()
	if !ok {
		var err error
		if c, err = b.newCell(); err != nil {
			return nil, fmt.Errorf("make a cgroup in %s: %s", b.root, err.Error())
		}
	}
	pid, pidfd, err := c.spawn(spec, spec.descriptors())
	if err != nil {
		c.discard() // it may be the cause
		return nil, err
	}
	run := &cgroupRun{cell: c, home: &b.idle}
	run.tree = newTree(pid, run)
	go run.watch(pidfd)
	return run.tree, nil
}

// A cell is a cgroup that holds one tree at a time.
type cell struct {
	path        cgroup
	dir, events int
}

func (b *cgroupBackend) newCell() (*cell, error) {
	c := &cell{path: b.root.child(strconv.FormatUint(b.made.Add(1), 10)), dir: -1, events: -1}
	err := unix.Mkdir(string(c.path), 0o755)
	if err != nil {
		return nil, err
	}
	if c.dir, err = c.path.open(); err == nil {
		c.events, err = c.path.openEvents()
	}
	if err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (c *cell) spawn(spec Spec, fds []uintptr) (pid, pidfd int, err error) {
	pid, err = spawnVictim(spec, fds, syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: c.dir, PidFD: &pidfd})
	return pid, pidfd, err
}

// nested reports whether a command made cgroups of its own here.
func (c *cell) nested() bool {
	var st unix.Stat_t
	return unix.Fstat(c.dir, &st) != nil || st.Nlink != 2
}

// vacant is asked right after the first process is reaped. Some kernels count
// a process as population until it has left its CPU for the last time, which
// can be later than that; they no longer list it, though.
func (c *cell) vacant() bool {
	return !populated(c.events) || !c.nested() && len(pidsIn(c.path.file("cgroup.procs"))) == 0
}

func (c *cell) discard() {
	closeFD(c.dir)
	closeFD(c.events)
	if c.path.remove() != nil {
		_ = c.path.clear(sigKill) // what still remains goes with the launcher's root
	}
}

// A cgroupRun is one tree's stay in a cell.
type cgroupRun struct {
	*cell
	home     *pool[*cell]
	tree     *Tree
	reusable bool // set before the tree is gone
}

func (r *cgroupRun) watch(pidfd int) {
	var status Status
	awaitDescriptor(pidfd, func() (done bool) {
		status, done = reapStatus(r.tree.pid, unix.WNOHANG)
		return done
	})
	if r.vacant() {
		// A SIGKILL may have come from someone else's write to cgroup.kill.
		r.reusable = status.Signal != sigKill
		r.tree.finish(status, nil)
		return
	}
	r.tree.finish(status, func() {
		// A copy, because the poller closes what it is given.
		events, _ := unix.FcntlInt(uintptr(r.events), unix.F_DUPFD_CLOEXEC, 0)
		awaitDescriptor(events, func() bool { return !populated(r.events) })
	})
}

// members includes the first process even if it has moved to another cgroup.
func (r *cgroupRun) members() []member {
	return living(inspectAll(distinct(append(r.path.pids(), r.first()...))))
}

func (r *cgroupRun) first() []int {
	if isClosed(r.tree.exited) {
		return nil
	}
	return []int{r.tree.pid}
}

func (r *cgroupRun) kill() {
	r.path.kill()
	for _, m := range inspectAll(r.first()) {
		_ = m.signal(sigKill) // if it refuses, it ends up among the survivors
	}
}

// recycle never reuses a killed cgroup: some kernels kill later clones into it.
func (r *cgroupRun) recycle() {
	if r.reusable && !r.tree.killed.Load() && !r.nested() {
		r.home.put(r.cell)
	} else {
		r.discard()
	}
}

// awaitDescriptor calls done now and after each event on fd until it reports
// true, then closes fd. It waits on Go's poller, which takes no thread; if the
// poller cannot take fd, it asks at intervals.
func awaitDescriptor(fd int, done func() bool) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	f := os.NewFile(uintptr(fd), "")
	defer func() { _ = f.Close() }()
	if raw, err := f.SyscallConn(); err == nil && raw.Read(func(uintptr) bool { return done() }) == nil {
		return
	}
	for !done() {
		time.Sleep(20 * time.Millisecond)
	}
}
