package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/shellquote"
)

// shellWords are the builtins and keywords of bash, dash and zsh that no rule admits, because
// they assign, evaluate or change the shell. One that is missing here is looked up as a file.
const shellWords = ` . - [ alias autoload bg bind bindkey break builtin bye caller cd chdir command compgen complete compopt continue
 coproc declare dirs disable disown emulate enable eval exec exit export fc fg float foreach functions getln getopts hash history
 integer jobs let limit local logout mapfile nocorrect noglob popd print pushd pushln read readarray readonly rehash repeat return
 sched set setopt shift shopt source suspend times trap type typeset ulimit umask unalias unfunction unhash unlimit unset
 unsetopt vared wait zcompile zformat zle zmodload zparseopts zstyle `

func isShellWord(name string) bool { return lists(shellWords, name) }

func lists(words, name string) bool {
	if !strings.Contains(words, name) {
		return false
	}
	for word := range strings.FieldsSeq(words) {
		if word == name {
			return true
		}
	}
	return false
}

// inShell plans a command that the shell itself looks up, so that builtins come first.
func (b *builder) inShell(words []word, s scope) (string, flow) {
	name, _ := words[0].literal()
	args := words[1:]
	builtin := policy.Program{Name: name, Builtin: true}
	switch {
	case words[0].braced:
	case isFree(name, args):
		if name == "pwd" {
			builtin = b.systemProgram(name) // so that a deny rule can name either
		}
		b.segment(policy.Free, builtin, words, s)
		if name == "exit" {
			return name + writeAll(args), flow{}
		}
		return name + writeAll(args), s.stay()
	case (name == "command" || name == "exec") && len(args) > 0 && isOperand(args[0]):
		inner, ok := b.deeper(s)
		if !ok {
			return "", s.stay()
		}
		b.segment(policy.Wrapper, builtin, words, s)
		if name == "exec" {
			return "exec " + b.program(args, inner), s.stay()
		}
		return b.inShell(args, inner) // there are no functions for it to pass over
	case name == "echo" || name == "pwd" || name == "printf" || name == "test":
		return b.utility(name, words, s), s.stay()
	case name == "[" && words[len(words)-1].is("]"):
		return b.utility("test", words[:len(words)-1], s), s.stay() // one deny rule serves both spellings
	case isShellWord(name):
		b.refuse(b.segment(policy.Free, builtin, words, s), s)
		return "", b.insideBuiltin(name, args, s)
	}
	return b.program(words, s), s.stay()
}

func (b *builder) refuse(segment *policy.Segment, s scope) {
	segment.Miss = "this use of the builtin " + segment.Program.Name + " can change the shell or run other code"
	b.asGiven = b.asGiven || !s.hidden
}

func isOperand(w word) bool {
	text, known := w.literal()
	return known && !strings.HasPrefix(text, "-")
}

func allOperands(words []word) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(w word) bool { return !isOperand(w) })
}

// isFree reports whether this use of a builtin needs no rule.
func isFree(name string, args []word) bool {
	switch name {
	case "true", "false", ":":
		return true
	case "exit":
		if len(args) != 1 {
			return len(args) == 0
		}
		// zsh evaluates anything but a number as arithmetic.
		code, _ := args[0].literal()
		return isNumber(code) && len(code) <= 3 || slices.Equal(slices.DeleteFunc(slices.Clone(args[0].atoms), func(a atom) bool { return a == atom{} }), []atom{{variable, "?"}})
	case "set":
		n, ok := shellOptions(args, "")
		return ok && n == len(args) && n > 0
	case "wait":
		return len(args) == 0
	case "pwd":
		return len(args) == 0 || len(args) == 1 && (args[0].is("-L") || args[0].is("-P"))
	case "type":
		return allOperands(args)
	case "command":
		return len(args) > 0 && (args[0].is("-v") || args[0].is("-V")) && allOperands(args[1:])
	}
	return false
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// shellOptions counts the leading words that are options of set or of a shell, and reports
// whether they only make it stricter or more talkative. extra are further letters to accept.
func shellOptions(args []word, extra string) (n int, harmless bool) {
	harmless = true
	for n < len(args) {
		option, _ := args[n].literal()
		if len(option) < 2 || option[0] != '-' && option[0] != '+' {
			break
		}
		n++
		if option[1] == '-' {
			harmless = harmless && extra != "" && (option == "--norc" || option == "--noprofile")
			if (option == "--rcfile" || option == "--init-file") && n < len(args) {
				n++
			}
			continue
		}
		letters, named := strings.CutSuffix(option[1:], "o")
		harmless = harmless && strings.Trim(letters, "euxv"+extra) == ""
		if named || strings.HasSuffix(option, "O") {
			if n == len(args) {
				return n, false
			}
			value, _ := args[n].literal()
			harmless = harmless && slices.Contains([]string{"errexit", "nounset", "pipefail", "xtrace", "verbose"}, value)
			n++
		}
	}
	return n, harmless
}

// utility plans a builtin that is also a system program, and but for test needs a rule like one.
// As builtins, printf and test can assign and evaluate, so their programs run instead.
func (b *builder) utility(name string, words []word, s scope) string {
	p, args := b.systemProgram(name), words[1:]
	kind := policy.Run
	if name == "test" {
		kind = policy.Free
	}
	segment := b.segment(kind, p, words, s)
	switch {
	case p.Builtin:
		return name + writeAll(args)
	case p.Path == "" || needsShell(name, segment.Guesses):
		b.refuse(segment, s)
		for _, w := range args {
			b.mayAssign(w)
		}
	}
	b.bind(Executable, p.Path)
	return shellquote.Quote(p.Path) + writeAll(args)
}

func (b *builder) systemProgram(name string) policy.Program {
	p := b.lookUp(name, "", strings.Join(systemDirs(), string(filepath.ListSeparator)))
	p.OnPath, p.Builtin = true, name == "echo" || name == "pwd"
	return p
}

// needsShell reports whether printf or test is asked for what only the builtin does.
func needsShell(name string, guesses [][]string) bool {
	return slices.ContainsFunc(guesses, func(args []string) bool {
		if name != "printf" {
			// Next to a comparison, as in [ "$1" = -v ], it is only text.
			for i, arg := range args {
				if (arg == "-v" || arg == "-R") && (i == 0 || !isComparison(args[i-1])) && i+1 < len(args) && !isComparison(args[i+1]) {
					return true
				}
			}
			return false
		}
		if len(args) > 1 && args[0] == "--" {
			args = args[1:]
		} else if len(args) == 0 || strings.HasPrefix(args[0], "-v") {
			return len(args) > 0
		}
		for _, directive := range strings.Split(strings.ReplaceAll(args[0], "%%", ""), "%")[1:] {
			if verb := strings.TrimLeft(directive, "0123456789.*#+- 'lh"); strings.HasPrefix(verb, "n") || strings.HasPrefix(verb, "(") {
				return true
			}
		}
		return false
	})
}

func isComparison(arg string) bool { return arg == "=" || arg == "==" || arg == "!=" }

// mayAssign notes that a builtin may set the variable that a word names.
func (b *builder) mayAssign(w word) {
	text, _ := w.lead()
	if name, _, _ := strings.Cut(text, "="); syntax.ValidName(name) {
		b.vars.assign(name, nil, false)
	}
}
