package policy

import (
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// patternBudget bounds the time of all argPatterns together. Each has its own limit too.
const patternBudget = time.Second

var errSlowPatterns = errors.New("matching took too long")

// matcher applies the rules to the segments of one command.
type matcher struct {
	*Layers
	host  Host
	spent time.Duration
}

// rules yields the rules in force whose pattern is accepted. Only patterns that resemble one of paths are tried.
func (m *matcher) rules(list listName, paths []string, accept func(glob) bool) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		for _, agent := range m.agents {
			for _, g := range agent.lists[list].candidates(paths, list != allowlist) {
				if !accept(g.glob) {
					continue
				}
				for _, r := range g.rules {
					if !r.Expired(m.now) && !yield(r) {
						return
					}
				}
			}
		}
	}
}

// naming reports whether an allow rule's pattern names the program, and whether only by its link's target.
func (m *matcher) naming(g glob, p Program) (matched, byTarget bool) {
	switch {
	case g.bare:
		return p.OnPath && g.matchesName(p.Name, m.host), false
	case p.Path == "":
		return false, false
	case g.matchesPath(p.Path, m.host):
		return true, false
	}
	return p.Real != p.Path && g.matchesPath(p.Real, m.host), true
}

// allowRule returns a rule that admits the segment in dir. Failing that, near is one for its program.
func (m *matcher) allowRule(s *Segment, dir string) (found, near *rule, byTarget bool) {
	args, known := s.known()
	joined := strings.Join(args, " ")
	accept := func(g glob) (ok bool) {
		ok, byTarget = m.naming(g, s.Program)
		return ok
	}
	for r := range m.rules(allowlist, s.Program.paths(), accept) {
		near = r
		if !known && (r.Args != nil || r.ArgPattern != "") {
			continue
		}
		if matched, err := m.argsMatch(r, args, joined); matched && err == nil && m.inDir(r, dir) {
			return r, nil, byTarget
		}
	}
	return nil, near, false
}

// guardRule returns a deny or ask rule that matches the segment, or that might. doubt says why it only might.
// Of several, it is one that needs the most approvers.
func (m *matcher) guardRule(list listName, s *Segment) (found *rule, doubt string) {
	if s.Program.Name == "" || m.first(list) == nil {
		return nil, ""
	}
	paths := append([]string{s.Program.Name}, m.host.Aliases(s.Program)...)
	accept := func(g glob) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			if g.bare {
				return g.matchesName(filepath.Base(path), m.host)
			}
			return filepath.IsAbs(path) && (g.matchesPath(path, m.host) ||
				g.literal && m.host.Same(expandHome(g.text, m.host.Home()), path))
		})
	}
	joined := make([]string, len(s.Guesses))
	for i, guess := range s.Guesses {
		joined[i] = strings.Join(guess, " ")
	}
	candidates := slices.SortedStableFunc(m.rules(list, paths, accept), func(a, b *rule) int { return b.approvers() - a.approvers() })
	for _, r := range candidates {
		if found != nil && r.approvers() < found.approvers() {
			break
		}
		if !slices.ContainsFunc(s.Dirs, func(dir string) bool { return dir == "" || m.inDir(r, dir) }) {
			continue
		}
		if r.Args == nil && r.ArgPattern == "" {
			return r, ""
		}
		for i, guess := range s.Guesses {
			if matched, err := m.argsMatch(r, guess, joined[i]); err != nil {
				return r, "its argPattern could not be applied (" + err.Error() + ")"
			} else if matched {
				return r, ""
			}
		}
		if found == nil && !s.Sure {
			start := time.Now()
			if couldMatch(r, s.Args) {
				found, doubt = r, "an argument is not known before the run, so write it out"
			}
			m.spent += time.Since(start)
		}
	}
	return found, doubt
}

func (m *matcher) inDir(r *rule, dir string) bool {
	return r.Cwd == "" || r.Cwd == dir || m.host.Same(expandHome(r.Cwd, m.host.Home()), dir)
}

func (m *matcher) argsMatch(r *rule, args []string, joined string) (bool, error) {
	if r.Args != nil && !slices.Equal(r.Args, args) || !strings.HasPrefix(joined, r.lead) {
		return false, nil
	}
	if r.ArgPattern == "" {
		return true, nil
	}
	if m.spent > patternBudget {
		return false, errSlowPatterns
	}
	pattern, err := r.args()
	if err != nil {
		return false, err
	}
	start := time.Now()
	matched, err := pattern.Match(joined)
	m.spent += time.Since(start)
	return matched, err
}
