// Package programs knows the command lines of particular programs: which only filter their input,
// which a preset admits, and which run other programs or code.
//
// It must not know the shell, the file system or any policy: every answer follows from the arguments.
package programs

import "strconv"

// Arg is one word of a command line.
//
// If it is not Known (a glob or a variable), it may become any number of words, each starting
// with Text, which may be empty.
type Arg struct {
	Text  string
	Known bool
}

// String quotes the argument for a message.
func (a Arg) String() string {
	switch {
	case a.Known:
		return strconv.Quote(a.Text)
	case a.Text == "":
		return "a glob or variable"
	}
	return strconv.Quote(a.Text + "...")
}

func (a Arg) is(text string) bool { return a.Known && a.Text == text }

// mayBeOption reports whether a program could take the argument for an option.
func (a Arg) mayBeOption() bool {
	if a.Text == "" {
		return !a.Known
	}
	return a.Text[0] == '-' && !a.is("-")
}
