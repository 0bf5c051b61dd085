// Package programs knows the command lines of particular programs: which only filter their input,
// which a preset admits, and which run other programs or code.
//
// It must not know the shell, the file system or any policy: every answer follows from the arguments,
// and from what the caller says about their paths.
package programs

import "strconv"

// Arg is one word of a command line.
//
// If it is not Known (a glob or a variable), it may become any number of words, each starting
// with Text, which may be empty.
type Arg struct {
	Text  string
	Known bool
	// Tail is what each of those words ends with. Only a glob has one.
	Tail string
	// Project is nil where paths can be judged only as written.
	Project Project
}

// Project is the directory in which a run starts.
type Project interface {
	// Holds reports whether a path, as the command would resolve it, is in the project and not in .git.
	Holds(path string) bool
}

// part returns the end of an argument, such as an option's value.
func (a Arg) part(text string) Arg {
	a.Text = text
	return a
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
