package policy

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/policy/programs"
	"github.com/reins/reins/services/shellquote"
)

// planted says how a segment could run what a sandbox has left on this host, or returns "".
// A rule for a program such as make admits the project's code knowingly. A preset, or a rule for git, does not.
func (m *matcher) planted(s *Segment, byPreset bool) string {
	written, name := m.host.Written(), s.Program.Base()
	if len(written) == 0 || s.Program.Builtin || s.Program.Path == "" {
		return ""
	}
	obeys := s.Kind != Wrapper && !programs.RunsNothingElse(name)
	for _, folder := range written {
		inside := func(path string) bool {
			return path == "" || paths.WithinAnyCase(folder, path) || paths.WithinAnyCase(folder, m.host.Real("", path))
		}
		// From above, git and builds descend into it.
		reaches := func(dir string) bool { return inside(dir) || paths.WithinAnyCase(dir, folder) }
		var how string
		switch {
		case slices.ContainsFunc(m.host.Aliases(s.Program), inside):
			how = s.Program.Path + " comes from"
		case (obeys || s.Traits.Launcher) && slices.ContainsFunc(m.host.Folders(), inside):
			how = name + " may start programs from PATH, which leads into"
		case obeys && (byPreset || name == "git") && slices.ContainsFunc(m.directories(s), reaches):
			how = name + " may run what it finds in"
		default:
			continue
		}
		return fmt.Sprintf("%s %s, where a sandbox could write: run it in the sandbox, or have the operator check that folder and run `reins sandbox trust %s`",
			how, folder, shellquote.Quote(folder))
	}
	return ""
}

// directories returns where a segment may work, with "" for what can't be told.
func (m *matcher) directories(s *Segment) (dirs []string) {
	if s.Program.Base() != "git" {
		return s.Dirs
	}
	for _, dir := range s.Dirs {
		dirs = append(dirs, dir)
		for _, move := range programs.GitPlaces(s.Args) {
			if !move.Known {
				return []string{""}
			}
			// The path as written counts too, since a link in it could be turned.
			if dirs = append(dirs, filepath.Join(dir, move.Text)); filepath.IsAbs(move.Text) {
				dirs[len(dirs)-1] = move.Text
			}
			dir = m.host.Real(dir, move.Text)
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
