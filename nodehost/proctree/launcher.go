// Package proctree starts a command and owns its whole process tree: it says
// when the tree has gone, and ends it on request or when this process dies.
// It knows nothing of shells, output, deadlines or policy.
//
// On Linux, a program that imports it is also its own helper processes. It never
// calls [os/signal.Ignore], whose effect commands would inherit.
package proctree

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// Options configure a [Launcher].
type Options struct {
	// Name is stable for a host's home, and may be any text. A new Launcher
	// kills what a dead one of the same Name left in its cgroups.
	Name string
	// NoCgroup uses keepers even where a cgroup would work.
	NoCgroup bool
}

// Spec describes a command. Its strings may hold any bytes but NUL.
type Spec struct {
	Path string   // not looked up in PATH
	Args []string // with argv[0]; empty means just Path
	Env  []string // the whole environment; nothing is inherited
	Dir  string   // empty means the directory this process started in

	// A nil file means the null device. The others are put in blocking mode.
	Stdin, Stdout, Stderr *os.File
	// Terminal makes Stdin, a pty slave, the controlling terminal.
	Terminal bool
	// Console is that terminal on Windows: a pseudoconsole, which replaces the three files.
	Console uintptr
	// IDs, when set, are the user, the group and the further groups to run as.
	IDs []uint32
}

// A backend is one way to contain process trees.
type backend interface {
	// start wraps a syscall.Errno only if the command itself is at fault.
	start(Spec) (*Tree, error)
	close() error
}

// A Launcher starts commands. It is safe for concurrent use.
type Launcher struct {
	backend     backend
	containment string
	null        *os.File
	closed      atomic.Bool
}

// NewLauncher picks the best containment that works here. It also keeps this
// process's inherited descriptors and ignored signals from reaching any child.
func NewLauncher(opts Options) (*Launcher, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	l := &Launcher{null: null}
	if l.backend, l.containment, err = newBackend(opts); err != nil {
		_ = null.Close()
		return nil, err
	}
	return l, nil
}

// Containment is "cgroup", "subreaper", "process-group" or "job-object".
func (l *Launcher) Containment() string { return l.containment }

// Cgroup names the cgroup below which commands run, or is empty.
func (l *Launcher) Cgroup() string {
	if named, ok := l.backend.(interface{ name() string }); ok {
		return named.name()
	}
	return ""
}

// Start runs a command in a session of its own, with only descriptors 0 to 2
// and no signal blocked or ignored. The caller closes its files afterwards.
// If the command cannot be executed, the error wraps the [syscall.Errno].
func (l *Launcher) Start(spec Spec) (*Tree, error) {
	if l.closed.Load() {
		return nil, fmt.Errorf("start %s: the launcher is closed", spec.Path)
	}
	if len(spec.Args) == 0 {
		spec.Args = []string{spec.Path}
	}
	if hasNUL(spec.Path) || hasNUL(spec.Dir) || slices.ContainsFunc(spec.Args, hasNUL) || slices.ContainsFunc(spec.Env, hasNUL) {
		return nil, fmt.Errorf("start %q: a string holds a NUL byte: %w", spec.Path, syscall.EINVAL)
	}
	for _, f := range []**os.File{&spec.Stdin, &spec.Stdout, &spec.Stderr} {
		if *f == nil {
			*f = l.null
		} else if (*f).Fd() == ^uintptr(0) {
			return nil, fmt.Errorf("start %s: %s is closed: %w", spec.Path, (*f).Name(), syscall.EBADF)
		}
	}
	kills := oomKills()
	t, err := l.backend.start(spec)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Path, err)
	}
	t.oomKills = kills
	return t, nil
}

func hasNUL(s string) bool { return strings.IndexByte(s, 0) >= 0 }

// Close is called after all trees are released. It leaves no helper process
// or cgroup behind. Later calls do nothing.
func (l *Launcher) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return errors.Join(l.backend.close(), l.null.Close())
}
