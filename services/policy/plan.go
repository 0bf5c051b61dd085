// Package policy turns the plan of a command and the layers of settings into an
// explained verdict. It reads no file and knows no shell syntax: the host's plan
// package finds out what a command would run.
package policy

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/policy/programs"
)

// Kind is what a segment needs in order to be allowed. Deny and ask rules see every kind.
type Kind int

// The kinds of segment.
const (
	// Run needs an allow rule.
	Run Kind = iota
	// Free is a builtin that needs no rule, such as cd.
	Free
	// Wrapper needs no rule, because what it runs is a segment of its own.
	Wrapper
	// Launched is what another segment is thought to start, as sudo and xargs do.
	// The rule that admits the launcher answers for it.
	Launched
	// Unknown is a part that was not understood. No rule admits it.
	Unknown
)

// Blindness is why deny and ask rules can't see what a segment runs.
type Blindness int

// The degrees of blindness.
const (
	Visible  Blindness = iota
	Computed           // the program is chosen as the command runs
	Unparsed           // the text could not be read
	TooDeep            // it nests deeper than the limit
)

// Program is a command's name, resolved on the host.
type Program struct {
	Name string // as written, without quotes
	// Path is clean and absolute, or empty if nothing was found. For a builtin it is the
	// system's program of the same name, so that a rule can name either.
	Path        string
	Real        string // Path with all links followed
	Builtin     bool
	OnPath      bool // a bare name, found in an absolute folder of PATH
	Trusted     bool // in a system folder or in safeBinTrustedDirs
	InWorkspace bool // Path or Real is where the agent writes
}

// Base returns the program's name without its folder.
func (p Program) Base() string { return filepath.Base(p.Name) }

func (p Program) paths() []string {
	paths := slices.Compact([]string{cmp.Or(p.Path, p.Name), p.Real})
	if p.OnPath && filepath.Base(p.Path) != p.Name {
		return append(paths, p.Name) // on Windows, git names git.exe
	}
	return paths
}

// Segment is one simple command, or a part that was not understood.
type Segment struct {
	Kind       Kind
	Text       string
	Start, End int // in the whole command, in bytes

	Program Program
	Args    []programs.Arg
	Argv    []string // for people: the name, and unknown words as written
	// Expansions are the unknown words of Argv.
	Expansions []Expansion
	Traits     programs.Traits
	// Guesses are what the arguments may expand to. If Sure, there is no other possibility.
	Guesses [][]string
	Sure    bool
	Dirs    []string         // each real directory that it may run in
	Project programs.Project // nil if paths can be judged only as written
	Fed     bool             // its stdin has something to read

	Miss    string // why no rule can admit it
	Private string // an argument or directory inside Reins's own state
	Blind   Blindness
}

// Expansion is a word that the shell expands as the command runs.
type Expansion struct {
	Index int    // in Argv
	Now   string // for people: what it would become
}

// known returns the arguments, if all are known before the run.
func (s *Segment) known() ([]string, bool) {
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		if !arg.Known {
			return nil, false
		}
		args[i] = arg.Text
	}
	return args, true
}

// Host answers the few questions about files that depend on the rules.
type Host interface {
	// Home is what ~ means in a pattern.
	Home() string
	// Find returns the path of a bare name on PATH, or "".
	Find(name string) string
	// Exists reports whether path names a file or folder.
	Exists(path string) bool
	// Same reports whether two paths name one file or folder.
	Same(a, b string) bool
	// Aliases returns the other paths by which a program is known.
	Aliases(Program) []string
	// Skill returns the name of an operator's skill that declares the program, or "".
	Skill(program string) string
	// Written returns the real folders that a sandbox could write, and that no operator has trusted since.
	Written() []string
	// Folders returns the absolute folders of PATH.
	Folders() []string
	// Real resolves path from the real directory dir, or returns "" if it can't tell.
	Real(dir, path string) string
}
