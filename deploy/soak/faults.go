//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/sandbox"
)

// maxFaults is how many may overlap.
const maxFaults = 3

const killing = "kill -9"

// fault is something bad that is done to a target. Inject calls last while it holds, and mends it before it returns.
type fault struct {
	name, target string
	// resets says that it may end a process whose leaks are looked for.
	resets bool
	inject func(ctx context.Context, last func()) error
}

// expendable are the hosts that are killed to the end.
var expendable = []string{"node-b", "sandbox-b"}

func (r *rig) faultKinds() (all []fault) {
	for _, s := range r.services {
		find := func() *os.Process { return s.process.Load() }
		kill := fault{killing, s.name, !slices.Contains(expendable, s.name), func(ctx context.Context, last func()) error {
			return withProcess(ctx, find, func(process *os.Process) error {
				s.held.Lock()
				defer s.held.Unlock()
				return signalFor(process, syscall.SIGKILL, last)
			})
		}}
		if all = append(all, kill, fault{"pause", s.name, false, signalling(find, syscall.SIGSTOP)}); s.name == "gateway" {
			all = append(all, kill)
		}
	}
	for _, p := range r.places {
		if name, find := string(p), func() *os.Process { return r.sandboxHost(p) }; p.is("sandbox") {
			all = append(all, fault{killing, name, !slices.Contains(expendable, name), signalling(find, syscall.SIGKILL)}, fault{"pause", name, false, signalling(find, syscall.SIGSTOP)})
		}
	}
	for _, p := range []place{"gateway", "node-a", "sandbox-a"} {
		all = append(all, fault{"stall", "readers of " + string(p), false, func(ctx context.Context, last func()) error {
			r.stallReaders(ctx, p, last)
			return nil
		}})
	}
	for _, name := range slices.Sorted(maps.Keys(r.links)) {
		link, cuts := r.links[name], 0
		all = append(all, fault{"cut", "link of " + name, name == "postgres", func(_ context.Context, last func()) error {
			// A link that is dead one way leaves the other side in doubt.
			cuts++
			link.Mute(cuts%3 != 0, cuts%3 != 1)
			last()
			link.Cut()
			return nil
		}})
	}
	for _, name := range slices.Sorted(maps.Keys(diskSizes)) {
		all = append(all, fault{"fill", "disk of " + name, false, func(_ context.Context, last func()) error { return fill(diskPath(name), last) }})
	}
	if r.postgres {
		all = append(all, fault{"crash", "postgres", true, func(_ context.Context, last func()) error {
			err := r.server.Crash()
			last()
			return errors.Join(err, r.server.Start())
		}})
	}
	return all
}

// injectFaults spreads the faults over the commands, dealing all kinds before any comes again.
// In the last third most processes are spared from being killed, which would hide their leaks.
func (r *rig) injectFaults(ctx context.Context) {
	random, all, first := rand.New(rand.NewPCG(r.seed, 0)), r.faultKinds(), r.issued()
	busy := map[string]*sync.Mutex{}
	for _, f := range all {
		busy[f.target] = new(sync.Mutex)
	}
	log, err := os.Create(filepath.Join(os.TempDir(), "faults.log"))
	if err != nil {
		r.verdict.violate(staysUp, "%v", err)
		return
	}
	defer log.Close()
	var injecting errgroup.Group
	injecting.SetLimit(maxFaults)
	defer func() { _ = injecting.Wait() }()
	var deck []fault
	for n := 0; n < r.faults && ctx.Err() == nil; {
		if len(deck) == 0 {
			deck = slices.Clone(all)
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		f := deck[0]
		if deck = deck[1:]; f.resets && n >= max(len(all), r.faults*2/3) {
			continue
		}
		duration := time.Duration(random.Int64N(int64(600 * time.Millisecond)))
		if random.IntN(20) == 0 {
			duration += lease + 3*time.Second
		}
		for due := first + n*(r.commands-first)/r.faults; r.issued() < due && ctx.Err() == nil; {
			pause.For(ctx, 10*time.Millisecond)
		}
		n++
		injecting.Go(func() error {
			busy[f.target].Lock()
			defer busy[f.target].Unlock()
			if f.name == killing {
				r.noteKill(f.target)
				defer r.noteKill(f.target)
			}
			fmt.Fprintln(log, clock(), f.name, f.target, "for", duration.Round(time.Millisecond))
			if err := f.inject(ctx, func() { pause.For(ctx, duration) }); err != nil && ctx.Err() == nil {
				r.verdict.violate(staysUp, "%s %s: %v", f.name, f.target, err)
			}
			r.verdict.count(faults, f.name+" "+f.target)
			return nil
		})
	}
}

func (r *rig) noteKill(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killedAt[target] = time.Now()
}

func (r *rig) hostKilledSince(p place, since time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p == "gateway" {
		p = "host"
	}
	return r.killedAt[string(p)].After(since)
}

// withProcess waits until act has found a live process.
func withProcess(ctx context.Context, find func() *os.Process, act func(*os.Process) error) (err error) {
	waitErr := await(ctx, "it to run", func() bool {
		err = os.ErrProcessDone
		if process := find(); process != nil {
			err = act(process)
		}
		return !errors.Is(err, os.ErrProcessDone)
	})
	return errors.Join(err, waitErr)
}

func signalling(find func() *os.Process, signal syscall.Signal) func(context.Context, func()) error {
	return func(ctx context.Context, last func()) error {
		return withProcess(ctx, find, func(process *os.Process) error { return signalFor(process, signal, last) })
	}
}

func signalFor(process *os.Process, signal syscall.Signal, last func()) error {
	if err := process.Signal(signal); err != nil {
		return err
	}
	last()
	_ = process.Signal(syscall.SIGCONT) // It may be dead.
	return nil
}

// sandboxHost returns the child of a sandbox's first process that is the host, or nil.
func (r *rig) sandboxHost(p place) *os.Process {
	for _, record := range sandbox.List(home.Dir(r.Home)) {
		if !slices.Contains(record.Agents, string(p)) || !record.Alive() {
			continue
		}
		for _, host := range processesWith(func(word string) bool { return word == sandbox.Flag }) {
			if figure(readProc(host.pid, "status"), "PPid:") == record.Pid {
				process, _ := os.FindProcess(host.pid)
				return process
			}
		}
	}
	return nil
}

// fill takes all the free space of a disk for a while.
func fill(disk string, last func()) error {
	filler, err := os.OpenFile(disk, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer filler.Close()
	for size, step := int64(0), int64(16<<20); step >= 4096; {
		switch err := unix.Fallocate(int(filler.Fd()), 0, size, step); {
		case err == nil:
			size += step
		case errors.Is(err, unix.ENOSPC):
			step /= 4
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
	last()
	return nil
}
