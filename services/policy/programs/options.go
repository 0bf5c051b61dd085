package programs

import (
	"fmt"
	"slices"
	"strings"
)

// A table lists a program's options, separated by white space:
//
//	-abc --all     take no value; each letter is an option
//	-n= --lines=   take a value, which as a word of its own must not look like an option,
//	               so that a version of the program that takes none is not handed one
//	-e=*           takes any value
//	-o=.           takes a path below the working directory
//	--as=a|b       takes one of these values
//	--color?       takes a value only within the same word
//	-#             a number, as in head -5
type table string

// A style is the way in which a program departs from GNU getopt.
type style int

const (
	// wholeWords: -name is one option, not a bundle.
	wholeWords style = 1 << iota
	// leading: the first operand ends the options.
	leading
	// ordered: GNU and BSD disagree about an option after an operand, so there may be none.
	ordered
	// lenient: describe rather than admit. Abbreviations count and unlisted options are skipped.
	lenient
)

type option struct {
	name  string
	value Arg
	// valueAt is the value's index if it is a word of its own, or else -1.
	valueAt int
}

// A line is a parsed command line.
type line struct {
	options  []option
	operands []Arg
	// beforeDashes counts the operands that precede "--", which is all of them if there is none.
	beforeDashes int
	dashes       bool
	// unlisted is set if the lenient style skipped an option, whose value may now be an operand.
	unlisted bool
}

// has reports whether any of the space-separated options was given.
func (l line) has(names string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool { return among(o.name, names) })
}

func among(word, list string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == word {
			return true
		}
	}
	return false
}

// kinds maps each option to what follows its name in the table.
func (t table) kinds(s style) map[string]string {
	kinds := map[string]string{}
	for entry := range strings.FieldsSeq(string(t)) {
		name, kind := entry, ""
		if i := strings.IndexAny(entry, "=?"); i >= 0 {
			name, kind = entry[:i], entry[i:]
		}
		if s&wholeWords != 0 || strings.HasPrefix(name, "--") {
			kinds[name] = kind
			continue
		}
		for _, letter := range name[1:] {
			kinds["-"+string(letter)] = kind
		}
	}
	return kinds
}

type parser struct {
	line
	style style
	kinds map[string]string
	args  []Arg
	next  int
}

// parse sorts args into options and operands. Unless the style is lenient, it refuses whatever
// the table does not list in full, abbreviations included.
func (t table) parse(args []Arg, s style) (line, error) {
	p := parser{style: s, args: args}
	for p.next < len(args) && !p.dashes {
		arg := args[p.next]
		if s&leading != 0 && (!arg.mayBeOption() || s&lenient != 0 && arg.Text == "") {
			break
		}
		p.next++
		switch {
		case !arg.mayBeOption():
			p.operands = append(p.operands, arg)
		case s&ordered != 0 && len(p.operands) > 0 && arg.Text != "":
			return p.line, fmt.Errorf("%v must come before the operands", arg)
		case arg.is("--"):
			p.dashes = true
		default:
			if p.kinds == nil {
				p.kinds = t.kinds(s)
			}
			if err := p.word(arg); err != nil && s&lenient == 0 {
				return p.line, err
			} else if err != nil {
				p.unlisted = true
			}
		}
	}
	if p.beforeDashes = len(p.operands); p.beforeDashes == 0 {
		p.operands = args[p.next:]
	} else {
		p.operands = append(p.operands, args[p.next:]...)
	}
	if !p.dashes {
		p.beforeDashes = len(p.operands)
	}
	return p.line, nil
}

func (p *parser) word(arg Arg) error {
	long := p.style&wholeWords != 0 || strings.HasPrefix(arg.Text, "--")
	name, value, attached := strings.Cut(arg.Text, "=")
	if !arg.Known && (!long || !attached) {
		return fmt.Errorf("%v could become an option: start it with ./ or put -- before it", arg)
	}
	if _, ok := p.kinds["-#"]; ok && isNumber(arg.Text[1:]) {
		return nil
	}
	if long {
		return p.option(p.complete(name), arg.part(value), attached)
	}
	for i := 1; i < len(arg.Text); i++ {
		name, rest := "-"+arg.Text[i:i+1], arg.Text[i+1:]
		if name == "-#" || name == "--" {
			return fmt.Errorf("option %v is not on the list", arg)
		}
		if p.kinds[name] != "" {
			return p.option(name, arg.part(rest), rest != "")
		}
		if err := p.option(name, Arg{Known: true}, false); err != nil {
			if p.style&lenient == 0 {
				return err
			}
			p.unlisted = true
		}
	}
	return nil
}

// complete spells out an abbreviation, in the lenient style only.
func (p *parser) complete(name string) string {
	if _, ok := p.kinds[name]; ok || p.style&lenient == 0 || !strings.HasPrefix(name, "--") {
		return name
	}
	best := name
	for full := range p.kinds {
		if strings.HasPrefix(full, name) && (best == name || full < best) {
			best = full
		}
	}
	return best
}

func (p *parser) option(name string, value Arg, attached bool) error {
	kind, listed := p.kinds[name]
	if !listed || name == "-#" {
		return fmt.Errorf("option %q is not on the list", name)
	}
	if kind == "" && attached {
		return fmt.Errorf("option %q takes no value", name)
	}
	o := option{name, value, -1}
	detached := strings.HasPrefix(kind, "=") && !attached
	if detached {
		if p.next == len(p.args) {
			return fmt.Errorf("option %q needs a value", name)
		}
		o.value, o.valueAt = p.args[p.next], p.next
		p.next++
	}
	p.options = append(p.options, o)
	if p.style&lenient != 0 {
		return nil
	}
	if err := checkValue(kind, o.value, detached); err != nil {
		return fmt.Errorf("option %q: %w", name, err)
	}
	return nil
}

func checkValue(kind string, value Arg, detached bool) error {
	switch {
	case kind == "" || kind == "?":
		return nil
	case !value.Known && (detached || kind != "=" && kind != "=*"):
		return fmt.Errorf("%v is not known before the run", value)
	case detached && kind != "=*" && value.mayBeOption() && !isNegative(value.Text):
		return fmt.Errorf("%v looks like an option", value)
	case kind == "=" || kind == "=*":
		return nil
	case kind == "=.":
		if value.is("/dev/null") {
			return nil
		}
		return checkLocal(value)
	case !slices.Contains(strings.Split(kind[1:], "|"), value.Text):
		return fmt.Errorf("%v is not one of %s", value, kind[1:])
	}
	return nil
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// isNegative accepts -5, and -5k as in find -size.
func isNegative(s string) bool {
	if n := len(s); n > 2 && strings.ContainsAny(s[n-1:], "ckMG") {
		s = s[:n-1]
	}
	return strings.HasPrefix(s, "-") && isNumber(s[1:])
}
