package plan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxBraceWords bounds what one word's braces may expand to.
const maxBraceWords = 256

// words does the expansions that need nothing from the run: braces and ~.
func (b *builder) words(list []*syntax.Word, s scope) []word {
	words := make([]word, 0, len(list))
	for _, w := range list {
		at := s.spanOf(w)
		choices, ok := expandBraces(b.atoms(w.Parts, false, s))
		if !ok {
			choices = [][]atom{{{kind: opaque}}}
		}
		if !ok || len(choices) > 1 && s.src.dialect == posix {
			b.miss(s, at, "this brace expansion is not understood")
		}
		for _, atoms := range choices {
			if !b.spend(wordCost + len(at.text) + len(atoms)*atomCost) {
				return append(words, word{atoms: []atom{{kind: opaque}}})
			}
			words = append(words, word{markWildcards(b.expandStart(atoms, at, s)), at.text, len(choices) > 1})
		}
	}
	return words
}

// oneWord is for a place where the shell takes a single word.
func (b *builder) oneWord(w *syntax.Word, s scope) word {
	words := b.words([]*syntax.Word{w}, s)
	if len(words) > 1 {
		b.miss(s, s.spanOf(w), "braces are not understood here")
	}
	return words[0]
}

func isSpecial(a atom, char string) bool { return a == atom{special, char} }

// expandBraces expands lists such as {a,b}. It refuses ranges, nesting and whatever else shells read differently.
func expandBraces(atoms []atom) ([][]atom, bool) {
	first := slices.Index(atoms, atom{special, "{"})
	if first < 0 {
		return [][]atom{atoms}, true
	}
	choices := [][]atom{nil}
	done, open := 0, -1 // atoms before done are in choices
	stray, list := false, false
	for i, a := range atoms {
		switch {
		case isSpecial(a, "{"):
			stray, open = stray || open >= 0, i
		case isSpecial(a, ",") && i > first:
			list = true
		case a.kind == plain && open >= 0 && strings.Contains(a.text, "..") && !strings.Contains(a.text, "/"):
			return nil, false
		case isSpecial(a, "}") && open < 0:
			stray = true
		case isSpecial(a, "}"):
			if items := splitAtCommas(atoms[open+1 : i]); len(items) > 1 {
				if len(choices)*len(items) > maxBraceWords || len(atoms) > maxBraceWords {
					return nil, false
				}
				var longer [][]atom
				for _, choice := range choices {
					for _, item := range items {
						longer = append(longer, slices.Concat(choice, atoms[done:open], item))
					}
				}
				choices, done = longer, i+1
			} else if open == 0 && i == 1 {
				stray = true // bash does not take a leading {} for a pair
			}
			open = -1
		}
	}
	if done == 0 {
		return [][]atom{atoms}, !list || !stray
	}
	for i := range choices {
		choices[i] = append(choices[i], atoms[done:]...)
	}
	return choices, !stray && open < 0 && !(word{atoms: atoms}).has(split) &&
		!slices.ContainsFunc(choices, func(choice []atom) bool { return len(choice) == 0 })
}

func splitAtCommas(atoms []atom) (items [][]atom) {
	for {
		i := slices.Index(atoms, atom{special, ","})
		if i < 0 {
			return append(items, atoms)
		}
		items, atoms = append(items, atoms[:i]), atoms[i+1:]
	}
}

// expandStart deals with ~, and with zsh's =name.
func (b *builder) expandStart(atoms []atom, at span, s scope) []atom {
	if len(atoms) > 1 && isSpecial(atoms[0], "=") && s.src.dialect == zsh {
		b.miss(s, at, "zsh replaces =name by the path of a program")
		return atoms[1:]
	}
	// bash also expands ~ in an argument that looks like an assignment.
	assigns := s.src.dialect == bash && len(atoms) > 2 && atoms[0].kind == plain && syntax.ValidName(atoms[0].text) && isSpecial(atoms[1], "=")
	for i, a := range atoms {
		starts := i == 0 || assigns && (i == 2 || atoms[i-1].kind == plain && strings.HasSuffix(atoms[i-1].text, ":"))
		if !starts || !isSpecial(a, "~") {
			continue
		}
		if home := b.home(); home != "" && (i+1 == len(atoms) || atoms[i+1].kind == plain && atoms[i+1].text[0] == '/') {
			atoms[i] = atom{quoted, home}
		} else {
			b.miss(s, at, "only ~ and ~/ are understood")
			atoms[i] = atom{kind: opaque}
		}
	}
	return atoms
}

func markWildcards(atoms []atom) []atom {
	// A variable's value can close a bracket too.
	open := slices.Index(atoms, atom{special, "["})
	brackets := open >= 0 && slices.ContainsFunc(atoms[open:], func(a atom) bool { return isSpecial(a, "]") || a.kind == split })
	for i, a := range atoms {
		if a.kind == special && (a.text == "*" || a.text == "?" || brackets && (a.text == "[" || a.text == "]")) {
			atoms[i].kind = wildcard
		}
	}
	return atoms
}
