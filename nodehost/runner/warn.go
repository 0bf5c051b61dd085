package runner

import (
	"maps"
	"slices"
)

// Warn adds a warning to the result of the run whose processes it concerns. If none is found, all that run get it.
func (r *Runner) Warn(text string, concerns func(pids []int) bool) {
	// One search at a time, so that a flood of warnings takes no more than a core.
	r.warning.Lock()
	defer r.warning.Unlock()
	r.mu.Lock()
	runs := slices.Collect(maps.Values(r.runs))
	r.mu.Unlock()
	// A process can be quicker than the note of its start.
	runs = slices.DeleteFunc(runs, func(run *run) bool { return run.asking.Load() || isClosed(run.launched) && run.current() == nil })
	if len(runs) > 1 {
		if i := slices.IndexFunc(runs, func(run *run) bool { return concerns(run.pids()) }); i >= 0 {
			runs = runs[i : i+1]
		}
	}
	for _, run := range runs {
		run.warn(text)
	}
}

func (r *run) pids() (pids []int) {
	if process := r.current(); process != nil {
		for _, member := range process.tree.Members() {
			pids = append(pids, member.Pid)
		}
	}
	return pids
}

func (r *run) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case slices.Contains(r.warned, text):
	case len(r.warned) < maxNamed:
		r.warned = append(r.warned, text)
	case len(r.warned) == maxNamed:
		r.warned = append(r.warned, "further warnings of this kind are left out")
	}
}

func (r *run) warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warned)
}
