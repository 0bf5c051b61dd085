package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/shellquote"
)

// This file words guesses for people. Neither a secret nor unknownText may reach them.

const (
	maxDescribed = 64 // words of one command
	maxListed    = 8  // values of one word
)

// shown returns a word that is not known before the run, as shell syntax.
func (w word) shown() string {
	if w.braced && !w.has(opaque) {
		return clip(w.write())
	}
	return clip(w.written)
}

// holdsSecret reports whether a word may expand to a secret variable's value. It must have been guessed.
func (b *builder) holdsSecret(w word) bool {
	return b.vars.readSecret && slices.ContainsFunc(w.atoms, func(a atom) bool {
		return (a.kind == variable || a.kind == split) && (b.isSecret(a.text) || b.vars.changed(a.text))
	})
}

// present says what a word would expand to now, or returns "" if enough have been described.
func (b *builder) present(w word, s scope) string {
	if b.described++; b.described > maxDescribed {
		return ""
	}
	guesses, _ := b.guess([]word{w}, s)
	values := slices.Concat(guesses...)
	switch {
	case b.holdsSecret(w):
		return "a secret, which is not shown"
	case slices.ContainsFunc(w.atoms, b.isUnforeseen) || slices.ContainsFunc(values, hasUnknown):
		return "not known before the run"
	case b.private([]word{w}, s) != "":
		return "something in Reins's own state"
	}
	choices := make([]string, len(guesses))
	for i, guess := range guesses {
		choices[i] = clip(shellquote.Join(guess[:min(len(guess), maxListed)]))
		if len(guess) == 0 {
			choices[i] = "(nothing)"
		} else if len(guess) > maxListed {
			choices[i] += fmt.Sprintf(" (and %d more)", len(guess)-maxListed)
		}
	}
	text := strings.Join(choices, " or ")
	if slices.ContainsFunc(w.atoms, func(a atom) bool { return a.kind == wildcard && a.text == "[" }) {
		return "at most " + text // a bracket is guessed to match any text
	}
	return text
}

// isUnforeseen reports whether an atom is a variable that only gets its value during the run.
func (b *builder) isUnforeseen(a atom) bool {
	if a.kind != variable && a.kind != split {
		return false
	}
	_, sure := b.values(a.text, place{dir: "/"})
	return !sure
}

func hasUnknown(text string) bool { return strings.Contains(text, unknownText) }

// veils reports whether text of a guessed command must give way to that of the command around it.
func (s scope) veils(text string) bool { return s.hidden && (s.secret || hasUnknown(text)) }

// enter moves the scope to a simple command.
func (s *scope) enter(site span) {
	if s.site = site; !s.veils(site.text) {
		s.outer = site
	}
}

// veil removes from a guessed segment what people must not see, and returns where to show it.
func (s scope) veil(at span, segment *policy.Segment) span {
	if !s.veils(at.text) && !slices.ContainsFunc(segment.Argv, s.veils) {
		return at
	}
	segment.Argv, segment.Expansions = nil, nil
	if segment.Blind == policy.Unparsed {
		segment.Miss = "the script that it computes could not be parsed"
	}
	return s.outer
}
