package programs

import (
	"errors"
	"fmt"
	"strings"
)

// A check says why it does not admit some arguments.
type check func(args []Arg) error

// A rule admits the command lines of a program or subcommand.
type rule struct {
	options table
	style   style
	// needs lists options of which one must be given.
	needs string
	// operands is nil if any will do.
	operands check
	// also looks at options and operands together.
	also func(line) error
}

func (r rule) check(args []Arg) error {
	l, err := r.options.parse(args, r.style)
	if err != nil {
		return err
	}
	if r.needs != "" && !l.has(r.needs) {
		return fmt.Errorf("it needs one of the options %s", r.needs)
	}
	if r.operands != nil {
		if err := r.operands(l.operands); err != nil {
			return err
		}
	}
	if r.also != nil {
		return r.also(l)
	}
	return nil
}

func anything([]Arg) error { return nil }

func each(admit func(Arg) error) check {
	return func(args []Arg) error {
		for _, arg := range args {
			if err := admit(arg); err != nil {
				return err
			}
		}
		return nil
	}
}

func atMost(n int) check {
	return func(args []Arg) error {
		if len(args) > n {
			return fmt.Errorf("operand %v is one too many", args[n])
		}
		return literal(args)
	}
}

func none(args []Arg) error { return atMost(0)(args) }

func literal(args []Arg) error {
	for _, arg := range args {
		if !arg.Known {
			return fmt.Errorf("%v is not known before the run", arg)
		}
	}
	return nil
}

// plain is for programs that look for options even after "--".
func plain(args []Arg) error {
	for _, arg := range args {
		if arg.mayBeOption() {
			return fmt.Errorf("%v could be taken for an option", arg)
		}
	}
	return nil
}

func local(args []Arg) error { return each(checkLocal)(args) }

func literalLocal(args []Arg) error {
	if err := literal(args); err != nil {
		return err
	}
	return local(args)
}

// checkLocal admits a path that stays in the project and out of .git.
func checkLocal(path Arg) error {
	text := path.Text
	// Programs give these a meaning: "-" is stdin, "@" a file of options, "=" may be dropped.
	outside := text == "" || strings.ContainsAny(text[:1], "~-@=") || strings.Contains(text, `\`) ||
		strings.Contains(text, ":/") || strings.HasPrefix(text, "data:")
	rest := text
	if path.Project == nil {
		outside = outside || strings.HasPrefix(text, "/")
	} else {
		// Only a leading `..` can be followed: mkdir -p makes what comes before a later one.
		for rest == ".." || strings.HasPrefix(rest, "../") {
			rest = strings.TrimPrefix(rest[2:], "/")
		}
		if !path.Known {
			text = text[:strings.LastIndexByte(text, '/')+1]
		}
		outside = outside || !path.Project.Holds(text) || !path.Known && strings.HasSuffix(path.Text, "..")
	}
	// Some tools expand braces and lists themselves.
	for part := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune("/{},:", r) }) {
		outside = outside || part == ".." || strings.EqualFold(part, ".git")
	}
	if outside || strings.Contains(rest, "{/") || strings.Contains(rest, ",/") {
		return fmt.Errorf("%v is not a plain path inside the run's directory and outside .git", path)
	}
	return nil
}

// subcommand hands the arguments after the first to the check that pick has for the first.
func subcommand(args []Arg, pick func(name string) check) error {
	if len(args) == 0 {
		return errors.New("it needs a subcommand")
	}
	if args[0].Known {
		if admit := pick(args[0].Text); admit != nil {
			return admit(args[1:])
		}
	}
	return fmt.Errorf("%v is not on the list", args[0])
}

// commands admits options, then a subcommand.
func commands(options table, pick func(name string) check) check {
	return rule{options: options, style: leading, also: func(l line) error {
		if l.dashes {
			// To git, the last word of `stash -- list` is a path to stash.
			return errors.New(`"--" must not come before the subcommand`)
		}
		return subcommand(l.operands, pick)
	}}.check
}

// only picks one check for each of the space-separated names.
func only(names string, admit check) func(string) check {
	return func(name string) check {
		if among(name, names) {
			return admit
		}
		return nil
	}
}

// either admits what one of the checks does, and otherwise gives the last one's reason.
func either(checks ...check) check {
	return func(args []Arg) (err error) {
		for _, admit := range checks {
			if err = admit(args); err == nil {
				break
			}
		}
		return err
	}
}
