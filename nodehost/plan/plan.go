// Package plan finds out what a shell command would run on this machine. It starts
// nothing and knows no rules.
//
// It understands a listed set of syntax, and writes what it understood back as a script
// in which every word is quoted and every program has its full path. Running that script
// instead of the command means that a disagreement between the parser and the shell can't
// start anything that is not in the plan.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/shellquote"
)

const defaultNesting = 64

// Command is what Build plans.
type Command struct {
	Text       string
	Dir        string
	Overrides  map[string]string // the variables that the caller set
	Stdin      bool
	Shell      string // its name, such as "bash"
	MaxNesting int
	// Follow holds the paths of links that are to be run by their targets.
	Follow map[string]bool
}

// Plan is what a command would do.
type Plan struct {
	Segments []*policy.Segment
	// Script is what to run. For a command that was understood only in part, it is the command
	// as given, after pinning the names on PATH in shells that can.
	Script   string
	Files    []File
	Warnings []string

	pipes    bool   // it has a pipe or a substitution
	madeCode string // the first part whose code is neither in the command nor in a file that it names
}

// File is something on which the command's meaning depends.
type File struct {
	Kind FileKind
	Path string
}

// FileKind is how a command uses a file.
type FileKind string

// The kinds of file.
const (
	Directory  FileKind = "directory"
	Executable FileKind = "executable"
	Script     FileKind = "script"
	Input      FileKind = "file"
)

// builder holds what is learnt in one pass over a command, from left to right.
type builder struct {
	*Machine
	command   Command
	plan      Plan
	bound     map[File]bool
	pins      map[string]string // bare names, with where the host's own PATH leads
	vars      variables
	asGiven   bool // some part can't be written back
	described int  // words whose present value has been worded
	started   bool // a program has run, so files may have changed
}

// scope is the situation of one piece of syntax. It is passed down by value.
type scope struct {
	src    *source
	site   span // the simple command being read
	outer  span // the nearest one whose text can be shown
	secret bool // the text was guessed from a secret variable
	depth  int
	at     []place
	path   string // PATH
	fed    bool   // stdin has something to read
	input  []word // the text or files that stdin is thought to carry
	given  bool   // stdin is literal text or a named file
	tested bool   // failure is expected, and handled
	hidden bool   // another program would run this, so only deny and ask rules look at it
	quiet  bool   // the words are planned elsewhere, so the commands in them are passed over
}

// span is a piece of text, with its place in the whole command.
type span struct {
	text       string
	start, end int
}

// Build plans a command. Its time and stack are bounded, whatever the text.
func Build(c Command, m *Machine) *Plan {
	c.MaxNesting = cmp.Or(c.MaxNesting, defaultNesting)
	m.work = maxWork
	b := &builder{Machine: m, command: c, bound: map[File]bool{}, pins: map[string]string{}}
	whole := span{c.Text, 0, len(c.Text)}
	s := scope{site: whole, outer: whole, at: []place{b.placeAt(c.Dir, "")}, path: m.path, fed: c.Stdin}
	b.bind(Directory, c.Dir)
	for _, name := range slices.Sorted(maps.Keys(c.Overrides)) {
		if why := harm(name, c.Overrides[name]); why != "" {
			b.flag(s, span{text: "env " + name}, why)
		}
	}
	d := dialectOf(c.Shell)
	switch {
	case shell.IsPowerShell(c.Shell):
		b.plan.Script = b.powerShell(c.Text, s)
	case d == foreign:
		b.blind(s, whole, policy.Unparsed, "Reins can't read the syntax of "+c.Shell)
	default:
		b.plan.Script = b.script(c.Text, d, s)
	}
	if m.work < 0 {
		b.blind(s, whole, policy.Unparsed, "it is too large to check; split it up or put it in a file")
	}
	if b.asGiven {
		b.plan.Script = b.pinning(d) + c.Text
	}
	if b.vars.sourced || b.vars.changed("PATH") {
		b.plan.Warnings = []string{"The command can change PATH as it runs, so it may start other executables than those shown."}
	}
	return &b.plan
}

// pinning fills the shell's own table of programs, which it empties if the command changes PATH.
func (b *builder) pinning(d dialect) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.pins)) {
		switch d {
		case bash:
			fmt.Fprintf(&text, "hash -p %s -- %s; ", shellquote.Quote(b.pins[name]), shellquote.Quote(name))
		case zsh:
			fmt.Fprintf(&text, "hash -- %s; ", shellquote.Quote(name+"="+b.pins[name]))
		}
	}
	return text.String()
}

func (b *builder) add(s scope, at span, segment *policy.Segment) {
	if s.hidden {
		segment.Kind, at = policy.Launched, s.veil(at, segment)
	}
	segment.Text, segment.Start, segment.End = at.text, at.start, at.end
	b.spend(segmentCost)
	b.plan.Segments = append(b.plan.Segments, segment)
}

// flag records a part that no rule can admit, but that can be written back.
func (b *builder) flag(s scope, at span, why string) {
	if !s.hidden && b.work >= 0 {
		b.add(s, at, &policy.Segment{Kind: policy.Unknown, Miss: why})
	}
}

// miss records a part that was not understood.
func (b *builder) miss(s scope, at span, why string) {
	b.flag(s, at, why)
	b.asGiven = b.asGiven || !s.hidden
}

// blind records a part that may run anything.
func (b *builder) blind(s scope, at span, how policy.Blindness, why string) {
	b.add(s, at, &policy.Segment{Kind: policy.Unknown, Miss: why, Blind: how})
	b.asGiven = b.asGiven || !s.hidden
}

// deeper goes one level down, unless that or the work so far is too much.
func (b *builder) deeper(s scope) (scope, bool) {
	if s.depth++; s.depth > b.command.MaxNesting && b.work >= 0 {
		b.tooDeep(s)
		return s, false
	}
	return s, b.work >= 0
}

func (b *builder) tooDeep(s scope) {
	b.blind(s, s.site, policy.TooDeep, fmt.Sprintf("it nests more than %d levels deep", b.command.MaxNesting))
}

func (b *builder) bind(kind FileKind, path string) {
	if file := (File{kind, path}); path != "" && !b.bound[file] {
		b.bound[file] = true
		b.plan.Files = append(b.plan.Files, file)
	}
}

// spanOf locates a node. What is inside `sh -c` is located at that command.
func (s scope) spanOf(node syntax.Node) span {
	end := min(int(node.End().Offset()), len(s.src.text))
	start := min(int(node.Pos().Offset()), end)
	if outer := s.src.within; outer != nil {
		return span{s.src.text[start:end], outer.start, outer.end}
	}
	return span{s.src.text[start:end], start, end}
}
