package plan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/shellquote"
)

// wrapperSyntax is the options with which a program does nothing but run another.
type wrapperSyntax struct {
	flags, valued []string
	duration      bool // one comes before the command
}

func transparent(name string) (wrapperSyntax, bool) {
	switch name {
	case "env", "nohup":
		return wrapperSyntax{}, true
	case "nice":
		return wrapperSyntax{valued: []string{"-n", "--adjustment"}}, true
	case "stdbuf":
		return wrapperSyntax{valued: []string{"-i", "-o", "-e", "--input", "--output", "--error"}}, true
	case "timeout":
		return wrapperSyntax{
			flags:  []string{"--foreground", "--preserve-status", "-v", "--verbose"},
			valued: []string{"-s", "--signal", "-k", "--kill-after"}, duration: true,
		}, true
	}
	return wrapperSyntax{}, false
}

// skip counts the wrapper's own arguments, if it understands them all.
func (ws wrapperSyntax) skip(name string, args []word) (n int, ok bool) {
	next := func() string {
		if n++; n > len(args) {
			return ""
		}
		text, _ := args[n-1].literal()
		return text
	}
	isValue := func(text string) bool { return text != "" && strings.Trim(text, plainChars+"+") == "" }
	for n < len(args) && strings.HasPrefix(args[n].arg().Text, "-") {
		option := next()
		if option == "--" {
			break
		}
		key, value, attached := strings.Cut(option, "=")
		if len(option) > 2 && option[1] != '-' {
			key, value, attached = option[:2], option[2:], true
		}
		switch {
		case slices.Contains(ws.flags, option), name == "nice" && isNumber(strings.TrimPrefix(option, "-")):
		case !slices.Contains(ws.valued, key), attached && !isValue(value), !attached && !isValue(next()):
			return 0, false
		}
	}
	if ws.duration && !isNumber(strings.Replace(strings.TrimRight(next(), "smhd"), ".", "", 1)) {
		return 0, false
	}
	return n, true
}

// wrapper plans a transparent wrapper by what it runs, and returns its arguments written back.
// Only the system's own are transparent: any other file of that name is a program like the rest.
func (b *builder) wrapper(p policy.Program, words []word, s scope) (string, bool) {
	name, args := p.Base(), words[1:]
	if !p.Trusted && (p.Path == "" || p.Path != b.site.Shell) && !s.hidden {
		return "", false
	}
	if d := dialectOf(name); d != foreign {
		return b.shell(p, d, words, s)
	}
	ws, ok := transparent(name)
	if !ok {
		return "", false
	}
	n, ok := ws.skip(name, args)
	if !ok {
		b.miss(s, s.site, "these options of "+name+" are not understood, or have effects of their own")
		return "", false
	}
	for ; name == "env" && n < len(args); n++ {
		lead, _ := args[n].lead()
		variable, _, assigns := strings.Cut(lead, "=")
		if !assigns {
			break
		}
		if !syntax.ValidName(variable) {
			b.miss(s, s.site, "only NAME=value is understood")
		}
		value, known := args[n].literal()
		if !known {
			b.set(variable, word{atoms: []atom{{kind: opaque}}}, s.site, &s)
			continue
		}
		b.set(variable, literalWord(value[len(variable)+1:]), s.site, &s)
	}
	if n == len(args) {
		return "", false
	}
	s, ok = b.deeper(s)
	if !ok {
		return "", true
	}
	b.segment(policy.Wrapper, p, words, s)
	if command, known := args[n].literal(); known && name == "env" {
		if inner, _ := b.resolve(command, s); strings.Contains(inner.Path+inner.Real, "=") {
			b.miss(s, s.site, "env would take the program's path for a variable")
		}
	}
	return writeAll(args[:n]) + " " + b.program(args[n:], s), true
}

// shell plans `sh -c TEXT` by its text.
func (b *builder) shell(p policy.Program, d dialect, words []word, s scope) (string, bool) {
	args := words[1:]
	n, harmless, inline := inlineScript(args)
	if !inline {
		return "", false
	}
	text, known := args[n].literal()
	switch {
	case !harmless:
		b.miss(s, s.site, "these options of "+p.Base()+" have effects of their own, such as reading start-up files")
		return "", false
	case !known || n != len(args)-1:
		b.miss(s, s.site, p.Base()+" -c is understood only with literal text and nothing after it")
		return "", false
	}
	s, ok := b.deeper(s)
	if !ok {
		return "", true
	}
	b.segment(policy.Wrapper, p, words, s)
	inner := b.script(text, d, s)
	if !b.spend(len(inner) * parseCost) {
		return "", true
	}
	// Even with -c, zsh reads .zshenv, and bash reads .bashrc if it thinks that sshd started it.
	var options string
	switch d {
	case bash:
		options = " --norc"
	case zsh:
		options = " -f"
	}
	return options + writeAll(args[:n]) + " " + shellquote.Quote(inner), true
}

// inlineScript finds the text of -c among a shell's arguments.
func inlineScript(args []word) (index int, harmless, found bool) {
	n, harmless := shellOptions(args, "c")
	found = n < len(args) && slices.ContainsFunc(args[:n], func(w word) bool {
		option, _ := w.literal()
		return len(option) > 1 && option[0] == '-' && option[1] != '-' && strings.Contains(option, "c")
	})
	return n, harmless, found
}
