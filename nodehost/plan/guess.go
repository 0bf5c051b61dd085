package plan

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/paths"
)

// Guesses are what words would expand to if the command ran now. They never allow anything:
// they are for deny and ask rules, for finding Reins's own state and for binding scripts.

const (
	maxGuesses = 16
	// unknownText stands for a value that can't be guessed. Read as a script, it is again unknown.
	unknownText = "${_}"
)

// guess returns the argument lists that words may become. If sure, there are no others.
func (b *builder) guess(words []word, s scope) (lists [][]string, sure bool) {
	lists, sure = [][]string{nil}, true
	for _, w := range words {
		if text, known := w.literal(); known {
			for i := range lists {
				lists[i] = append(lists[i], text)
			}
			continue
		}
		var choices [][]string
		for _, at := range s.at {
			e := b.expand(w, at, s.src.dialect)
			sure = sure && e.sure
			for _, choice := range e.choices {
				if !slices.ContainsFunc(choices, func(other []string) bool { return slices.Equal(choice, other) }) {
					choices = append(choices, choice)
				}
			}
		}
		if len(lists)*len(choices) > maxGuesses {
			choices, sure = choices[:1], false
		}
		var longer [][]string
		for _, list := range lists {
			for _, choice := range choices[1:] {
				longer = append(longer, slices.Concat(list, choice))
			}
			longer = append(longer, append(list, choices[0]...))
		}
		lists = longer
	}
	return lists, sure
}

// expansion is what one word may become in one place.
type expansion struct {
	choices [][]string // at least one
	sure    bool
	private bool // it may reach Reins's own state in a way that choices do not show
}

// field is a word in the making, as text and as a glob.
type field struct {
	text, pattern string
	wild, kept    bool
}

func (b *builder) expand(w word, at place, d dialect) expansion {
	e := expansion{sure: true}
	drafts := [][]field{{{}}}
	for _, a := range w.atoms {
		values, sure := []string{a.text}, true
		switch a.kind {
		case opaque:
			values, sure = []string{unknownText}, false
		case variable, split:
			values, sure = b.values(a.text, at)
			if d == zsh {
				a.kind = variable // it neither splits nor globs them
			}
		}
		if len(drafts)*len(values) > maxGuesses {
			values, sure, e.private = values[:1], false, true
		}
		e.sure = e.sure && sure
		var longer [][]field
		for _, draft := range drafts {
			for _, value := range values {
				if !b.spend(atomCost*len(draft) + 4*len(value) + len(draft[len(draft)-1].pattern)) {
					return expansion{choices: [][]string{{unknownText}}}
				}
				longer = append(longer, extend(slices.Clone(draft), a.kind, value))
			}
		}
		drafts = longer
	}
	for _, draft := range drafts {
		var fields []string
		for _, f := range draft {
			var matches []string
			if f.wild {
				matches = b.glob(f.pattern, at.real, d, &e)
				e.sure = e.sure && !b.started && at.real != ""
			}
			if len(matches) == 0 && (f.kept || f.text != "") {
				matches = []string{f.text}
			}
			fields = append(fields, matches...)
		}
		e.choices = append(e.choices, fields)
	}
	return e
}

func extend(fields []field, kind atomKind, value string) []field {
	if kind != split {
		last := &fields[len(fields)-1]
		last.text, last.kept = last.text+value, true
		if kind == wildcard {
			last.pattern, last.wild = last.pattern+value, true
		} else {
			last.pattern += hideWildcards(value)
		}
		return fields
	}
	for {
		end := strings.IndexAny(value, " \t\n")
		piece := value
		if end >= 0 {
			piece = value[:end]
		}
		last := &fields[len(fields)-1]
		last.text, last.pattern = last.text+piece, last.pattern+hideBackslashes(piece)
		last.wild = last.wild || strings.ContainsAny(piece, "*?[")
		if end < 0 {
			return fields
		}
		fields, value = append(fields, field{}), value[end+1:]
	}
}

// A guess may match too much, so a character that would need escaping in a pattern matches any.
func hideWildcards(text string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(`*[]\`, c) {
			return '?'
		}
		return c
	}, text)
}

func hideBackslashes(text string) string { return strings.ReplaceAll(text, `\`, "*") }

// glob returns what a pattern matches now, and perhaps more: a bracket stands for any text.
func (b *builder) glob(pattern, dir string, d dialect, e *expansion) []string {
	matches := []string{""}
	elements := strings.Split(pattern, "/")
	for i, element := range elements {
		separator := "/"
		if i == len(elements)-1 {
			separator = ""
		}
		if open := strings.IndexByte(element, '['); open >= 0 {
			element = element[:open] + "*" + element[max(open, strings.LastIndexByte(element, ']'))+1:]
		}
		var longer []string
		for _, match := range matches {
			if !b.spend(atomCost + len(match)) {
				return nil
			}
			if !strings.ContainsAny(element, "*?") {
				longer = append(longer, match+element+separator)
				continue
			}
			folder := b.Real(dir, match)
			e.private = e.private || b.IsPrivate(folder)
			if d == zsh && strings.HasPrefix(element, "**") && separator != "" {
				// It descends without limit, and with three stars through links.
				e.sure, e.private = false, e.private || element != "**" || paths.Within(folder, b.realState)
				longer = append(longer, match)
			}
			if dots, _ := path.Match(element, ".."); dots && element[0] == '.' && separator != "" {
				longer = append(longer, match+"../") // as dash and older bash do
			}
			for _, entry := range b.entries(folder) {
				name := entry.Name()
				ok, _ := path.Match(element, name)
				if b.spend(len(element)+len(name)) && ok && (name[0] != '.' || element[0] == '.') && (separator == "" || !entry.Type().IsRegular()) {
					longer = append(longer, match+name+separator)
				}
			}
		}
		matches = longer
	}
	return matches
}

// entries lists a folder by name. It also spares Real a look at each file that is no link.
func (m *Machine) entries(folder string) []os.DirEntry {
	if listed, ok := m.listed[folder]; ok {
		return listed
	}
	var all []os.DirEntry
	// With the dot, opening fails at once on a FIFO.
	if dir, err := os.Open(cmp.Or(folder, devNull) + "/."); err == nil {
		defer dir.Close()
		for m.spend(fileCost) && err == nil {
			var some []os.DirEntry
			some, err = dir.ReadDir(1024)
			m.spend(len(some) * atomCost)
			all = append(all, some...)
		}
	}
	slices.SortFunc(all, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range all {
		if entry.Type()&os.ModeSymlink == 0 {
			m.links[filepath.Join(folder, entry.Name())] = ""
		}
	}
	m.listed[folder] = all
	return all
}
