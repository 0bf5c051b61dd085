package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/policy/programs"
	"github.com/reins/reins/services/shellquote"
)

// call plans a simple command.
func (b *builder) call(c *syntax.CallExpr, s scope) (string, flow) {
	s.enter(s.spanOf(c))
	if len(c.Args) > 0 && mayBeReserved(s.spanOf(c.Args[0]).text, s.src.dialect) {
		b.blind(s, s.site, policy.Unparsed, "shells disagree on whether its first word is a command")
	}
	words := b.words(c.Args, s)
	prefix := b.assignments(c.Assigns, &s)
	switch {
	case b.work < 0:
		return "", s.stay()
	case len(words) == 0:
		b.add(s, s.site, &policy.Segment{Kind: policy.Free})
		return prefix, s.stay()
	case words[0].is("cd") && !words[0].braced:
		return b.changeDir(words, s)
	}
	text, after := b.inShell(words, s)
	return prefix + text, after
}

// mayBeReserved finds what the parser takes for a command's name and a shell may not: a reserved word after a redirect, and zsh's {command}.
func mayBeReserved(name string, d dialect) bool {
	return lists("! { } if then elif else fi do done while until esac", name) || d == zsh && strings.HasPrefix(name, "{")
}

// program plans words whose first is looked up as a file, and returns them written back.
func (b *builder) program(words []word, s scope) string {
	name, known := words[0].literal()
	if !known {
		b.computed(words, s)
		return ""
	}
	if words[0].braced {
		b.miss(s, s.site, computedName)
	}
	p, why := b.resolve(name, s)
	if !s.veils(name) || b.Exists(p.Path) {
		b.bind(Executable, p.Path)
	}
	pinned := name
	switch {
	case b.command.Follow[p.Path]:
		pinned = p.Real
	case p.Path != "":
		pinned = p.Path
	}
	if p.OnPath && s.path == b.path && !s.hidden && !strings.Contains(name, "=") {
		b.pins[name] = pinned
	}
	if text, ok := b.wrapper(p, words, s); ok {
		return shellquote.Quote(pinned) + text
	}
	kind := policy.Run
	if p.Trusted && (p.Base() == "true" || p.Base() == "false") {
		kind = policy.Free
	}
	segment := b.segment(kind, p, words, s)
	segment.Miss = why
	b.lookInside(segment, words[1:], s)
	b.started = true
	return shellquote.Quote(pinned) + writeAll(words[1:])
}

// resolve finds a program, or says why it can't.
func (b *builder) resolve(name string, s scope) (policy.Program, string) {
	p := b.lookUp(name, s.at[0].real, s.path)
	for _, at := range s.at[1:] {
		if other := b.lookUp(name, at.real, s.path); other != p {
			b.bind(Executable, p.Path)
			b.bind(Executable, other.Path)
			return policy.Program{Name: name}, "which file it names depends on whether a cd succeeds; join them with &&"
		}
	}
	switch {
	case p.Path != "":
		return p, ""
	case strings.Contains(name, "/"):
		return p, "which file it names is not known before the run"
	}
	return p, shellquote.Quote(clip(name)) + " was not found on PATH"
}

// segment records a program or builtin with its arguments. words include its name.
func (b *builder) segment(kind policy.Kind, p policy.Program, words []word, s scope) *policy.Segment {
	args := words[1:]
	segment := &policy.Segment{Kind: kind, Program: p, Dirs: s.dirs(), Fed: s.fed, Argv: []string{p.Name}, Traits: programs.Traits{Script: -1}}
	segment.Project = &project{b: b, at: s.at, dialect: s.src.dialect}
	for i, w := range args {
		arg := w.arg()
		arg.Project = segment.Project
		shown := arg.Text
		if !arg.Known {
			shown, arg.Project = w.shown(), &project{b, s.at, s.src.dialect, &args[i]}
			segment.Expansions = append(segment.Expansions, policy.Expansion{Index: len(segment.Argv), Now: b.present(w, s)})
		}
		b.spend(wordCost + 4*len(shown))
		segment.Args, segment.Argv = append(segment.Args, arg), append(segment.Argv, shown)
	}
	segment.Guesses, segment.Sure = b.guess(args, s)
	if kind != policy.Wrapper && !s.hidden {
		segment.Private = b.private(args, s)
		if b.IsPrivate(p.Real) {
			segment.Private = p.Path
		}
	}
	if slices.Contains(segment.Dirs, "") {
		b.flag(s, s.site, "its directory is not known before the run")
	}
	if kind == policy.Run && !p.Builtin {
		segment.Traits = traits(p, segment.Args)
	}
	b.add(s, s.site, segment)
	return segment
}

// traits also knows a shell or interpreter behind a link of another name.
func traits(p policy.Program, args []programs.Arg) programs.Traits {
	t := programs.Inspect(p.Base(), args)
	if target := filepath.Base(p.Real); p.Real != "" && target != p.Base() && !t.Interpreter && !t.Shell && !t.Launcher && !isMultiCall(target) {
		if behind := programs.Inspect(target, args); behind.Interpreter || behind.Shell || behind.Launcher {
			return behind
		}
	}
	return t
}

// isMultiCall reports whether a program behaves as the name by which it is called.
func isMultiCall(name string) bool {
	return slices.Contains([]string{"busybox", "toybox", "coreutils", "snap", "mise", "rustup", "ccache"}, name)
}

// bindWord binds every file that a word may name.
func (b *builder) bindWord(kind FileKind, w word, s scope) {
	for _, at := range s.at {
		for _, path := range slices.Concat(b.expand(w, at, s.src.dialect).choices...) {
			if len(path) > maxPath || !b.spend(segmentCost) {
				continue
			}
			unfit := hasUnknown(path) || s.secret || b.holdsSecret(w)
			if path = b.Absolute(at.real, path); !unfit || b.Exists(path) {
				b.bind(kind, path)
			}
		}
	}
}
