package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/paths"
)

// project tells presets where the paths of one simple command lead.
type project struct {
	b       *builder
	at      []place
	dialect dialect
	unknown *word // the argument in question, if it is not literal
}

// Holds reports whether path leads into the run's directory and not into .git, wherever the
// shell may be. What an unknown argument expands to now must do so too.
func (p *project) Holds(path string) bool {
	for _, at := range p.at {
		paths := []string{path}
		if p.unknown != nil {
			paths = append(paths, slices.Concat(p.b.expand(*p.unknown, at, p.dialect).choices...)...)
		}
		if slices.ContainsFunc(paths, func(path string) bool { return !p.holdsFrom(at, path) }) {
			return false
		}
	}
	return true
}

func (p *project) holdsFrom(at place, path string) bool {
	root := p.b.Real("", p.b.command.Dir)
	inside := func(target string) bool {
		return paths.Within(root, target) && !slices.ContainsFunc(strings.Split(filepath.ToSlash(target), "/"), func(name string) bool { return strings.EqualFold(name, ".git") })
	}
	// Some programs take `..` off $PWD by name, without looking at links.
	return inside(p.b.Real(at.real, path)) && (filepath.IsAbs(path) || inside(p.b.Real("", filepath.Join(at.dir, path))))
}
