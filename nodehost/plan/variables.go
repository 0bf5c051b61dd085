package plan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/policy"
)

// variables is what the command may have assigned so far, on any branch.
type variables struct {
	assigned   map[string]assignment
	sourced    bool // a file or text was run in the shell itself, and may have set anything
	readSecret bool // so any assigned variable may hold it
}

type assignment struct {
	values []string
	sure   bool
}

func (v *variables) assign(name string, values []string, sure bool) {
	if v.assigned == nil {
		v.assigned = map[string]assignment{}
	}
	a, before := v.assigned[name]
	a.sure = sure && (a.sure || !before)
	for _, value := range values {
		if len(a.values) > maxGuesses {
			a.sure = false
		} else if !slices.Contains(a.values, value) {
			a.values = append(a.values, value)
		}
	}
	v.assigned[name] = a
}

func (v *variables) changed(name string) bool {
	_, ok := v.assigned[name]
	return ok
}

// values returns what a variable may hold, and whether there is no other possibility.
func (b *builder) values(name string, at place) ([]string, bool) {
	switch name {
	case "?":
		return []string{"0"}, false
	case "$":
		return []string{"self"}, false // what it would mean under /proc
	case "PWD":
		return slices.Compact([]string{at.dir, at.real}), at.dir != ""
	}
	inherited := environ.Lookup(b.site.Env, name)
	b.vars.readSecret = b.vars.readSecret || environ.IsSecret(name, inherited)
	if a, ok := b.vars.assigned[name]; ok {
		return append(slices.Clone(a.values), inherited), a.sure
	}
	return []string{inherited}, inherited != "" || !b.vars.sourced
}

func (b *builder) isSecret(name string) bool {
	return environ.IsSecret(name, environ.Lookup(b.site.Env, name))
}

func (b *builder) home() string { return environ.Lookup(b.site.Env, "HOME") }

// harm says why setting a variable needs approval, or returns "".
func harm(name, value string) string {
	allowed := plainChars + "+@,"
	switch {
	case (name == "PAGER" || name == "GIT_PAGER") && (value == "" || value == "cat"):
		return ""
	case name == "TZ":
		allowed += "<>"
	case name == "LANG" || name == "CI" || name == "NO_COLOR" || strings.HasPrefix(name, "LC_"):
		allowed = strings.ReplaceAll(allowed, "/", "")
	default:
		return "it sets " + clip(name) + ", and only LANG, LC_*, TZ, CI and NO_COLOR are known to be harmless"
	}
	// With a path, the C library would load a file of the caller's choosing.
	if strings.Trim(value, allowed) != "" || strings.Contains(value, "..") || strings.HasPrefix(strings.TrimPrefix(value, ":"), "/") {
		return "it sets " + clip(name) + " to an unusual value"
	}
	return ""
}

// assignments plans NAME=value words, and returns them written back, each before a space.
func (b *builder) assignments(list []*syntax.Assign, s *scope) string {
	var text strings.Builder
	for _, a := range list {
		if !b.spend(wordCost) {
			break
		}
		if a.Name == nil || a.Naked || a.Append || a.Index != nil || a.Array != nil {
			b.miss(*s, s.spanOf(a), "only NAME=value is understood")
			b.search(a, *s)
			if a.Name != nil && !a.Naked {
				b.vars.assign(a.Name.Value, nil, false)
			}
			continue
		}
		var value word
		if a.Value != nil {
			value.atoms = b.expandStart(b.atoms(a.Value.Parts, false, *s), s.spanOf(a), *s)
			for i := range value.atoms {
				if value.atoms[i].kind == split {
					value.atoms[i].kind = variable
				}
			}
		}
		b.set(a.Name.Value, value, s.spanOf(a), s)
		text.WriteString(a.Name.Value + "=" + value.write() + " ")
	}
	return text.String()
}

// set records one assignment. A new PATH applies to the scope.
func (b *builder) set(name string, value word, at span, s *scope) {
	text, known := value.literal()
	if !known {
		text = unknownText
	}
	if why := harm(name, text); why != "" {
		b.miss(*s, at, why)
	}
	guesses, sure := b.guess([]word{value}, *s)
	values := slices.Concat(guesses...)
	b.vars.assign(name, values, sure)
	if name == "PATH" && len(values) > 0 {
		s.path = values[0]
	}
}

// declaration plans export and its relatives.
func (b *builder) declaration(c *syntax.DeclClause, s scope) string {
	s.enter(s.spanOf(c))
	name := c.Variant.Value
	b.assignments(c.Assigns, &s)
	text := b.assignments(c.Args, &s)
	segment := b.segment(policy.Free, policy.Program{Name: name, Builtin: true}, []word{literalWord(name)}, s)
	if name != "export" || len(c.Args) == 0 || len(c.Assigns) > 0 {
		b.refuse(segment, s)
	}
	return "export " + text
}

func (b *builder) loopVariable(c *syntax.ForClause, s scope) {
	if loop, ok := c.Loop.(*syntax.WordIter); ok {
		guesses, sure := b.guess(b.quietWords(loop.Items, s), s)
		b.vars.assign(loop.Name.Value, slices.Concat(guesses...), sure && len(loop.Items) > 0)
	}
}

// Environment removes the variables with which a shell would run code of its own, or read the script differently.
func Environment(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		switch name {
		case "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "BASH_COMPAT", "BASH_XTRACEFD", "BASH_LOADABLES_PATH", "PS4", "PROMPT_COMMAND",
			"IFS", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "ZDOTDIR", "FPATH", "MODULE_PATH", "NULLCMD", "READNULLCMD", "ARGV0", "STTY":
			return true
		}
		return strings.HasPrefix(name, "BASH_FUNC_") || strings.HasPrefix(value, "() {")
	})
}
