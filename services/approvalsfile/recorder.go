package approvalsfile

import (
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/services/config"
)

const recordDelay = 2 * time.Second

// Recorder keeps lastUsedAt and lastResolvedPath up to date without a write for each command.
// It changes only allowlist entries that are in the file at the time.
type Recorder struct {
	home    string
	onError func(error)

	mu     sync.Mutex // never held during a write
	uses   map[useKey]use
	timer  *time.Timer // set while there are uses
	closed bool

	writing sync.Mutex
	failing bool // the last write failed; guarded by writing
}

// useKey is what equal compares, and whose rule it is.
type useKey struct {
	agent, pattern, argPattern, cwd, args string
	argCount                              int // -1 for any arguments
}

type use struct {
	resolvedPath string
	at           time.Time
}

func keyOf(agent string, rule config.Rule) useKey {
	key := useKey{agent, rule.Pattern, rule.ArgPattern, rule.Cwd, strings.Join(rule.Args, "\x00"), len(rule.Args)}
	if rule.Args == nil {
		key.argCount = -1
	}
	return key
}

// NewRecorder returns a Recorder for the file in home. onError gets the first failure to write,
// and no other until a write has succeeded.
func NewRecorder(home string, onError func(error)) *Recorder {
	return &Recorder{home: home, onError: onError}
}

// Note remembers that a rule, the agent's own or one of "*", admitted a command. It does no I/O.
func (r *Recorder) Note(agent string, rule config.Rule, resolvedPath string, at time.Time) {
	key := keyOf(agent, rule)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || at.Before(r.uses[key].at) {
		return
	}
	if r.uses == nil {
		r.uses, r.timer = map[useKey]use{}, time.AfterFunc(recordDelay, r.write)
	}
	r.uses[key] = use{resolvedPath, at}
}

// Close writes what is noted. Nothing is written once it has returned.
func (r *Recorder) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.write()
}

func (r *Recorder) take() map[useKey]use {
	r.mu.Lock()
	defer r.mu.Unlock()
	uses := r.uses
	if uses != nil {
		r.timer.Stop()
		r.uses, r.timer = nil, nil
	}
	return uses
}

func (r *Recorder) write() {
	r.writing.Lock()
	defer r.writing.Unlock()
	uses := r.take()
	if uses == nil || ReadOnly(r.home) {
		return
	}
	err := edit(r.home, ifPresent, func(d document) { record(d, uses) })
	if err != nil && !r.failing && r.onError != nil {
		r.onError(err)
	}
	r.failing = err != nil
}

// record gives each use to the agent's own entry, or failing that to the one of "*".
func record(d document, uses map[useKey]use) {
	byRule := map[useKey][]entry{}
	for e := range d.entries() {
		if e.list == Allowlist && e.active() {
			key := keyOf("", e.Rule)
			byRule[key] = append(byRule[key], e)
		}
	}
	latest := map[*entry]use{}
	for key, u := range uses {
		agent := key.agent
		key.agent = ""
		var used *entry
		for i, e := range byRule[key] {
			if sameAgent(e.agent, agent) || e.agent == "*" && used == nil {
				used = &byRule[key][i]
			}
		}
		if used != nil && u.at.After(latest[used].at) {
			latest[used] = u
		}
	}
	for e, u := range latest {
		e.markUsed(u)
	}
}
