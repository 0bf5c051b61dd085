package runner

import (
	"fmt"
	"time"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/services/signals"
)

const (
	// A disk is low under a twentieth of its size, within these bounds.
	minReserve, maxReserve = 256 << 20, 1 << 30
	// smallWrite never ends a run, so that there is always a way to clean up.
	smallWrite = 1 << 20
	// fastestWrite, in bytes a millisecond, sets the time between looks.
	fastestWrite       = 4 << 20
	minPause, maxPause = 10 * time.Millisecond, 5 * time.Second
)

// space is a filesystem at one moment.
type space struct {
	size, free int64
	// counted says that the kernel counts what each process stores there.
	counted bool
}

func (s space) reserve() int64 { return min(max(s.size/20, minReserve), maxReserve) }

// pause is too short for a writer to get far into the reserve, or to take much of what is left of it.
func (s space) pause() time.Duration {
	return time.Duration(max(s.free-s.reserve(), s.free/4)/fastestWrite) * time.Millisecond
}

// diskShare follows what one run takes of one filesystem.
type diskShare struct {
	seen bool
	// free and written are from the last look.
	free, written int64
	// Since the disk was last not low, or as free as ever, it has lost this much and the run has added that much.
	lost, added int64
}

// overdrawn takes a look, and reports whether the run has taken more of a low disk than is left.
// So any number of writers leave some, and a disk that others have filled still has room for small work.
func (d *diskShare) overdrawn(now space, written int64) bool {
	if !d.seen {
		d.seen, d.free = true, now.free+written
	}
	// The count falls when an orphan ends.
	d.lost, d.added = d.lost+d.free-now.free, d.added+max(written-d.written, 0)
	d.free, d.written = now.free, written
	if now.free >= now.reserve() || d.lost <= 0 {
		d.lost, d.added = 0, 0
	}
	return min(d.lost, d.added) > max(now.free, smallWrite)
}

// guardDisks kills the tree if it is about to fill the disk of a GuardedDirs folder. A quick command costs only a timer.
func (r *run) guardDisks(tree *proctree.Tree) (stop func() bool) {
	dirs := r.runner.GuardedDirs
	if len(dirs) == 0 {
		return func() bool { return false }
	}
	// This has its own goroutine, since a network filesystem can hang.
	return time.AfterFunc(minPause, func() {
		shares := make([]diskShare, len(dirs))
		for {
			pause := maxPause
			for i, dir := range dirs {
				now, known := spaceOf(dir)
				if !known {
					continue
				}
				pause = min(pause, now.pause())
				if share := &shares[i]; (!share.seen || share.free != now.free) && share.overdrawn(now, writtenBy(tree.Members(), now.counted)) {
					r.killForDisk(tree, dir, now)
					return
				}
			}
			select {
			case <-tree.Gone():
				return
			case <-time.After(max(pause, minPause)):
			}
		}
	}).Stop
}

func (r *run) killForDisk(tree *proctree.Tree, dir string, now space) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warned = append(r.warned, fmt.Sprintf("killed because it was filling the disk of %s, which others need too and which has %d MiB left: "+
		"delete what it wrote and write less, or ask the operator for more space", dir, now.free>>20))
	r.filledDisk.Store(true)
	_ = tree.Signal(signals.Kill) // This one can't fail.
}
