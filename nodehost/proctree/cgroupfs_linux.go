package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/cgroups"
)

// A cgroup is a directory of the v2 hierarchy, with all those nested in it.
// One that has been removed counts as empty.
type cgroup string

func ownCgroup() (cgroup, error) {
	dir, err := cgroups.Own(cgroups.Unified)
	return cgroup(dir), err
}

func (c cgroup) file(name string) string { return string(c) + "/" + name }

func (c cgroup) child(name string) cgroup { return cgroup(c.file(name)) }

func (c cgroup) open() (int, error) {
	return unix.Open(string(c), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

func (c cgroup) children() []cgroup {
	entries, _ := os.ReadDir(string(c))
	var children []cgroup
	for _, e := range entries {
		if e.IsDir() {
			children = append(children, c.child(e.Name()))
		}
	}
	return children
}

func (c cgroup) pids() []int {
	pids := pidsIn(c.file("cgroup.procs"))
	for _, child := range c.children() {
		pids = append(pids, child.pids()...)
	}
	return pids
}

func (c cgroup) members() []member { return living(inspectAll(distinct(c.pids()))) }

// distinct is needed because a process that moves may be listed twice.
func distinct(pids []int) []int {
	slices.Sort(pids)
	return slices.Compact(pids)
}

func (c cgroup) kill() {
	if os.WriteFile(c.file("cgroup.kill"), []byte("1"), 0) != nil {
		listedGroup(c.members).kill()
	}
}

// populated reads an open cgroup.events.
func populated(events int) bool {
	var buf [64]byte
	n, err := unix.Pread(events, buf[:], 0)
	return err == nil && bytes.Contains(buf[:n], []byte("populated 1"))
}

func (c cgroup) openEvents() (int, error) {
	return unix.Open(c.file("cgroup.events"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func (c cgroup) empty() bool {
	events, err := c.openEvents()
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV)
	}
	defer closeFD(events)
	return !populated(events)
}

func (c cgroup) remove() error {
	if unix.Rmdir(string(c)) == nil {
		return nil
	}
	for _, child := range c.children() {
		_ = child.remove() // shows as EBUSY below
	}
	if err := unix.Rmdir(string(c)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("remove cgroup %s: %w", c, err)
	}
	return nil
}

// clear ends everything in the cgroup and removes it. Several processes may
// do so at once.
func (c cgroup) clear(first string) (err error) {
	ender{group: c, gone: polled(c.empty)}.end(first)
	// A process that has just died can keep its cgroup busy for a moment.
	repeat(time.Second, polled(func() bool {
		err = c.remove()
		return !errors.Is(err, unix.EBUSY)
	}))
	return err
}
