package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
)

// This file looks for commands that other commands would start. What it finds allows nothing:
// it is there for deny and ask rules to see, and for approvals to be bound to.

const computedName = "the program's name is computed as the command runs"

// lookInside finds the script and the commands that a program would run.
func (b *builder) lookInside(segment *policy.Segment, args []word, s scope) {
	t, name := segment.Traits, segment.Program.Base()
	if t.Script >= 0 {
		b.bindWord(Script, args[t.Script], s)
	}
	if t.ReadsStdin {
		for _, w := range s.input {
			if b.namesFile(w, s) {
				b.bindWord(Script, w, s)
			}
		}
	}
	fromArguments := t.InlineEval && slices.ContainsFunc(args, isComputed) && !segment.Sure || t.Script >= 0 && args[t.Script].has(opaque)
	// Such a program may be told to read its code there, as in make -f -.
	namesStdin := t.Sources.Operands && !t.Interpreter && slices.ContainsFunc(args, func(w word) bool { return w.is("-") || w.is("/dev/stdin") })
	if fromArguments || t.ReadsStdin && !s.given || namesStdin && s.fed && !s.given {
		b.runsMadeCode(s)
	}
	if t.Shell {
		d := max(dialectOf(name), posix)
		if n, _, inline := inlineScript(args); inline {
			b.hiddenScript(args[n:n+1], d, s)
		} else if t.ReadsStdin && len(s.input) > 0 {
			b.hiddenScript(s.input, d, s)
		}
	}
	for _, start := range t.Launches {
		if !b.spend(len(args) * atomCost) {
			return
		}
		launched := slices.Clone(args[start:])
		if end := slices.IndexFunc(launched, func(w word) bool { return w.is(";") || w.is("+") }); end > 0 && name == "find" {
			launched = launched[:end]
		}
		if name == "xargs" || name == "parallel" {
			launched = append(launched, word{atoms: []atom{{kind: opaque}}, written: "…"})
		}
		b.launch(launched, s)
	}
}

func isComputed(w word) bool { return w.has(opaque) || w.has(variable) || w.has(split) }

// runsMadeCode notes that the command at hand runs code that only comes to be during the run.
func (b *builder) runsMadeCode(s scope) { b.plan.madeCode = cmp.Or(b.plan.madeCode, s.outer.text) }

func (b *builder) namesFile(w word, s scope) bool {
	text, _ := w.literal()
	return text != "" && b.Exists(b.Absolute(s.at[0].real, text))
}

// launch plans an argv that a launcher starts. Some, such as ssh and watch, take a line of shell instead.
func (b *builder) launch(words []word, s scope) {
	lead, _ := words[0].lead()
	if strings.ContainsAny(lead, " \t\n;|&") && !b.namesFile(words[0], s) {
		if attached, ok := words[0].literal(); ok && strings.HasPrefix(attached, "-") {
			// The line is attached to its option, as in -S'a b' or --command='a b'.
			_, line, _ := strings.Cut(attached, "=")
			if attached[1] != '-' {
				line = attached[2:]
			}
			words = append([]word{literalWord(line)}, words[1:]...)
		}
		b.hiddenScript(words, posix, s)
		return
	}
	s.hidden = true
	if s, ok := b.deeper(s); ok {
		b.inShell(words, s)
	}
}

// hiddenScript plans words that a shell would join and read as a script.
func (b *builder) hiddenScript(words []word, d dialect, s scope) {
	s.hidden, s.input = true, nil
	s, ok := b.deeper(s)
	if !ok {
		return
	}
	guesses, sure := b.guess(words, s)
	if !sure {
		b.runsMadeCode(s)
	}
	s.secret = s.secret || slices.ContainsFunc(words, b.holdsSecret)
	for _, guess := range guesses {
		b.script(strings.Join(guess, " "), d, s)
	}
	if !sure && !slices.ContainsFunc(words, func(w word) bool { return w.has(opaque) }) {
		b.blind(s, s.site, policy.Computed, "its script is computed as the command runs")
	}
}

// computed plans a command whose name is not literal.
func (b *builder) computed(words []word, s scope) {
	guesses, sure := b.guess(words[:1], s)
	last := words[0].atoms[len(words[0].atoms)-1]
	// In "$(npm bin)/tsc", rules still have a name to go by.
	if sure || last.isText() && strings.Contains(last.text, "/") {
		b.miss(s, s.site, computedName)
	} else {
		b.blind(s, s.site, policy.Computed, computedName)
		b.runsMadeCode(s)
	}
	s.hidden, s.secret = true, s.secret || b.holdsSecret(words[0])
	s, ok := b.deeper(s)
	for _, guess := range guesses {
		var argv []word
		for _, text := range guess {
			argv = append(argv, literalWord(text))
		}
		if argv = append(argv, words[1:]...); ok && len(argv) > 0 && b.work >= 0 && !argv[0].is(unknownText) {
			b.inShell(argv, s)
		}
	}
}

// insideBuiltin follows what a refused builtin would run or change.
func (b *builder) insideBuiltin(name string, args []word, s scope) flow {
	operands := args
	for len(operands) > 0 && strings.HasPrefix(operands[0].arg().Text, "-") {
		if name == "exec" && operands[0].is("-a") && len(operands) > 1 {
			operands = operands[1:]
		}
		operands = operands[1:]
	}
	if name == "repeat" && len(operands) > 0 {
		operands = operands[1:]
	}
	switch name {
	case "cd", "chdir", "pushd", "popd":
		if len(operands) == 0 {
			return flow{[]place{{}}, s.at}
		}
		s.hidden, s.tested = true, true
		_, after := b.changeDir(append([]word{literalWord("cd")}, operands...), s)
		return after
	}
	if len(operands) == 0 {
		return s.stay()
	}
	switch name {
	case "command", "exec", "builtin", "noglob", "nocorrect", "-", "repeat", "coproc":
		b.launch(operands, s)
	case "eval":
		b.hiddenScript(operands, s.src.dialect, s)
		b.vars.sourced = true
	case "trap":
		b.hiddenScript(operands[:1], s.src.dialect, s)
	case "alias":
		for _, w := range operands {
			text, _ := w.literal()
			_, value, _ := strings.Cut(text, "=")
			b.hiddenScript([]word{literalWord(value)}, s.src.dialect, s)
		}
	case "source", ".":
		b.bindSourced(operands[0], s)
		b.vars.sourced, b.started = true, true
	default:
		for _, w := range operands {
			b.mayAssign(w)
		}
	}
	return s.stay()
}

func (b *builder) bindSourced(w word, s scope) {
	b.bindWord(Script, w, s)
	if w.has(opaque) || strings.HasPrefix(w.arg().Text, "/dev/") {
		b.runsMadeCode(s)
	}
	if name, known := w.literal(); known && !strings.Contains(name, "/") {
		for _, folder := range b.Folders() {
			if path := filepath.Join(folder, name); b.spend(fileCost) && b.Exists(path) {
				b.bind(Script, path)
			}
		}
	}
}

// printed returns the text that echo or printf would send down a pipe, or the files or heredoc that cat would.
func (b *builder) printed(stmt *syntax.Stmt, s scope) []word {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || !slices.Contains([]string{"echo", "printf", "cat"}, call.Args[0].Lit()) {
		return nil
	}
	for _, r := range stmt.Redirs {
		if r.Hdoc != nil {
			text, _ := heredoc(r, s.src)
			return []word{literalWord(text)}
		}
	}
	return slices.DeleteFunc(b.quietWords(call.Args[1:], s), func(w word) bool { return strings.HasPrefix(w.arg().Text, "-") })
}

// quietWords reads words that are planned elsewhere, and records nothing.
func (b *builder) quietWords(list []*syntax.Word, s scope) []word {
	s.hidden, s.quiet = true, true
	return b.words(list, s)
}
