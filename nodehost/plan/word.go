package plan

import (
	"slices"
	"strings"

	"github.com/reins/reins/services/policy/programs"
	"github.com/reins/reins/services/shellquote"
)

type atomKind int

const (
	quoted   atomKind = iota // text that means itself
	plain                    // unquoted text that means itself, except between [ and ]
	special                  // one of the characters in specials, until it is known what it does
	wildcard                 // one of * ? [ ] in a glob
	variable                 // "$NAME"
	split                    // $NAME, which the shell splits and globs
	opaque                   // anything else
)

const (
	specials   = "*?[]{},~="
	plainChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:!^-"
)

type atom struct {
	kind atomKind
	text string // for a variable, its name
}

func (a atom) isText() bool { return a.kind <= special }

// word is one shell word after quotes, braces and ~ are dealt with.
type word struct {
	atoms   []atom
	written string
	braced  bool // it came out of a brace expansion
}

func literalWord(text string) word { return word{atoms: []atom{{quoted, text}}, written: text} }

// lead returns the text before the first expansion, and whether that is all of the word.
func (w word) lead() (string, bool) {
	if len(w.atoms) == 1 && w.atoms[0].isText() {
		return w.atoms[0].text, true
	}
	var text strings.Builder
	for _, a := range w.atoms {
		if !a.isText() {
			return text.String(), false
		}
		text.WriteString(a.text)
	}
	return text.String(), true
}

// literal returns the word's value if that is known before the run.
func (w word) literal() (string, bool) {
	if text, whole := w.lead(); whole {
		return text, true
	}
	return "", false
}

func (w word) is(text string) bool {
	value, known := w.literal()
	return known && value == text
}

func (w word) has(kind atomKind) bool {
	return slices.ContainsFunc(w.atoms, func(a atom) bool { return a.kind == kind })
}

func (w word) arg() programs.Arg {
	text, known := w.lead()
	if w.has(split) || w.has(opaque) {
		text = "" // it may become several words
	}
	return programs.Arg{Text: text, Known: known, Tail: w.tail()}
}

// tail returns the text after a glob's last wildcard, or "" for any other word.
func (w word) tail() string {
	if !w.has(wildcard) || isComputed(w) {
		return ""
	}
	start := len(w.atoms)
	for w.atoms[start-1].isText() {
		start--
	}
	text, _ := word{atoms: w.atoms[start:]}.literal()
	return text
}

// write returns the word in syntax on which all shells agree. It is meaningless for an opaque word.
func (w word) write() string {
	if text, known := w.literal(); known {
		return shellquote.Quote(text)
	}
	var text strings.Builder
	for _, a := range w.atoms {
		switch a.kind {
		case plain, wildcard:
			text.WriteString(a.text)
		case variable:
			text.WriteString(`"${` + a.text + `}"`)
		case split:
			text.WriteString("${" + a.text + "}")
		case quoted, special:
			text.WriteString(shellquote.Quote(a.text))
		}
	}
	return text.String()
}

// writeAll writes words back, each after a space.
func writeAll(words []word) string {
	var text strings.Builder
	for _, w := range words {
		text.WriteString(" " + w.write())
	}
	return text.String()
}
