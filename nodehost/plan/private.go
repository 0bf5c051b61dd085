package plan

import (
	"slices"
	"strings"

	"github.com/reins/reins/services/paths"
)

// maxPath is the longest argument that is taken for a path.
const maxPath = 4096

// IsPrivate reports whether a real path is inside Reins's own state.
func (m *Machine) IsPrivate(path string) bool {
	// Letter case is ignored, as some file systems do.
	n := len(m.realState)
	return n > 0 && len(path) >= n && strings.EqualFold(path[:n], m.realState) && paths.Within(path[:n], path) &&
		!slices.ContainsFunc(m.public, func(dir string) bool { return paths.Within(dir, path) })
}

// private returns the first of the words or directories that reaches into Reins's own state, or "".
func (b *builder) private(words []word, s scope) string {
	for _, at := range s.at {
		if b.IsPrivate(at.real) {
			return at.dir
		}
		for _, w := range words {
			if text, known := w.literal(); known {
				if b.mentionsState(text, at.real) {
					return text
				}
				continue
			}
			e := b.expand(w, at, s.src.dialect)
			if e.private || slices.ContainsFunc(slices.Concat(e.choices...), func(arg string) bool { return b.mentionsState(arg, at.real) }) {
				return w.written
			}
		}
	}
	return ""
}

// mentionsState also looks for a path within an argument, as in --file=PATH, -fPATH and @PATH.
func (b *builder) mentionsState(arg, dir string) bool {
	if b.realState == "" || arg == "" || !b.spend(len(arg)) {
		return false
	}
	paths := []string{arg}
	if len(arg) <= maxPath {
		for _, mark := range []string{"=", "@", ":"} {
			if _, after, found := strings.Cut(arg, mark); found {
				paths = append(paths, after)
			}
		}
		if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			paths = append(paths, arg[2:])
			if i := strings.IndexAny(arg, "./~"); i > 2 {
				paths = append(paths, arg[i:])
			}
		}
	}
	for _, state := range slices.Compact([]string{b.state, b.realState}) {
		for _, after := range strings.Split(arg, state)[1:] {
			if end := strings.IndexAny(after, " \t\n'\"`;,:)"); end >= 0 {
				after = after[:end]
			}
			paths = append(paths, state+after)
		}
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		if rest, ok := strings.CutPrefix(path, "~/"); ok && b.IsPrivate(b.Real(b.home(), rest)) {
			return true // some programs expand it themselves
		}
		return len(path) <= maxPath && b.IsPrivate(b.Real(dir, path))
	})
}
