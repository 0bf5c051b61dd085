// Package snapshot gives bash and zsh commands the aliases, functions, PATH and
// a few harmless variables of the user's start-up files, without running those
// files for each command. It knows nothing of runs or policy: the caller
// decides which commands get which part.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
)

// Config holds what a Source depends on.
type Config struct {
	Shell shell.Shell
	// Env is the host's environment.
	Env []string
	// Dir is an absolute path that no other Source uses. It is made if need be.
	Dir      string
	Launcher *proctree.Launcher
}

// limits count from the start of a refresh.
type limits struct {
	patience time.Duration // how long commands wait for it
	hard     time.Duration // when it is given up
}

// A Source keeps a Snapshot up to date. It is safe for concurrent use, and a
// nil Source has no snapshot.
type Source struct {
	Config
	limits
	dialect *dialect

	mu     sync.Mutex // guards the rest
	latest *refresh
	closed bool
}

// A refresh is one attempt at a new snapshot, made by a goroutine of its own.
type refresh struct {
	roots    watch     // the shell's own start-up files, as they were at the start
	previous *Snapshot // the last good one at the start
	overdue  time.Time
	cancel   context.CancelFunc

	done        chan struct{} // closed once the rest is set
	snapshot    *Snapshot     // previous, after a failure
	warning     string
	files       watch
	interrupted bool
}

// New starts the first capture in the background. It returns nil unless the
// shell is bash or zsh.
func New(config Config) *Source {
	return newSource(config, limits{patience: 2 * time.Second, hard: 20 * time.Second})
}

func newSource(config Config, limits limits) *Source {
	s := &Source{Config: config, limits: limits, dialect: dialectOf(config.Shell.Name)}
	if s.dialect == nil {
		return nil
	}
	s.begin()
	return s
}

// Close ends a capture that is under way. Call it before closing the Launcher.
func (s *Source) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.closed = true
	last := s.latest
	s.mu.Unlock()
	last.cancel()
	<-last.done
}

// Current returns the snapshot for a command that is about to start, after
// refreshing it if a start-up file has changed. For as long as the refresh is
// late or has failed, it returns the last good snapshot, or nil, and a warning.
func (s *Source) Current(ctx context.Context) (snap *Snapshot, warning string) {
	if s == nil {
		return nil, ""
	}
	r := s.upToDate()
	for overdue := r.overdue; r.wait(ctx, overdue); r = s.upToDate() {
		// A refresh that a further edit cut short has a successor to wait for.
		if !r.interrupted || s.isLatest(r) {
			return r.snapshot, r.warning
		}
	}
	return r.previous, s.warn(r.previous, "they are slow, and still running")
}

func (s *Source) isLatest(r *refresh) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest == r
}

// upToDate returns a refresh that covers every edit made so far.
func (s *Source) upToDate() *refresh {
	s.mu.Lock()
	r := s.latest
	s.mu.Unlock()
	// Outside the lock, so that commands do not queue for each other's system calls.
	if !r.stale() {
		return r
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == r && !s.closed {
		s.begin()
	}
	return s.latest
}

// begin replaces the latest refresh. The new one outlives the old, so only one
// capture runs at a time and Close has only one to wait for.
func (s *Source) begin() {
	ctx, cancel := context.WithTimeout(context.Background(), s.hard)
	old := s.latest
	r := &refresh{
		roots:   newWatch(s.dialect.roots(s.Env)),
		overdue: time.Now().Add(s.patience),
		cancel:  cancel,
		done:    make(chan struct{}),
	}
	if old != nil {
		old.cancel()
		if r.previous = old.previous; old.finished() {
			r.previous = old.snapshot
		}
	}
	s.latest = r
	go func() {
		defer close(r.done)
		defer cancel()
		if old != nil {
			<-old.done
		}
		var err error
		if r.snapshot, r.files, err = s.take(ctx); err != nil {
			r.snapshot, r.warning = r.previous, s.warn(r.previous, err.Error())
		}
		r.files, r.interrupted = r.roots.union(r.files), errors.Is(err, context.Canceled)
	}()
}

// take captures a snapshot and returns it with the files that it depends on,
// which after an error are those that were reached.
func (s *Source) take(ctx context.Context) (*Snapshot, watch, error) {
	started := time.Now()
	state, paths, err := s.capture(ctx)
	files := newWatch(paths)
	// A file edited meanwhile may have been read too early. Only one more try,
	// since some start-up files rewrite what they source every time.
	if ctx.Err() == nil && files.editedSince(started) {
		state, paths, err = s.capture(ctx)
		files = newWatch(paths)
	}
	if err != nil {
		return nil, files, err
	}
	snap := s.distil(state)
	written, err := snap.write()
	return snap, files.union(newWatch(written)), err
}

func (s *Source) warn(previous *Snapshot, why string) string {
	outcome := "without their aliases, functions and PATH"
	if previous != nil {
		outcome = "with their earlier aliases, functions and PATH"
	}
	return fmt.Sprintf("the start-up files of %s were not read (%s), so commands run %s", s.Shell.Name, why, outcome)
}

func (r *refresh) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// wait reports whether r has finished by the deadline.
func (r *refresh) wait(ctx context.Context, deadline time.Time) bool {
	if !r.finished() {
		select {
		case <-r.done:
		case <-ctx.Done():
		case <-time.After(time.Until(deadline)):
		}
	}
	return r.finished()
}

func (r *refresh) stale() bool {
	if r.finished() {
		return r.files.changed()
	}
	return r.roots.changed()
}
