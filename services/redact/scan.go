package redact

import (
	"strings"

	"github.com/reins/reins/services/environ"
)

// span is a range of bytes.
type span struct{ start, end int }

// wordEnds are the characters that end an unquoted value.
const wordEnds = " \t\r\n;&|<>()`'\""

// secretsIn finds the values assigned to secret names or given to options for passwords, the passwords of URLs, and tokens of well-known forms.
// It is no shell parser, since it also reads scripts within scripts, PowerShell and prose. It takes only
// literal text for a value, so that what a command runs stays in sight.
func secretsIn(text string) (spans []span) {
	var quote byte      // the one that is open
	var expected option // that of the command so far
	for i := 0; i < len(text); {
		switch char := text[i]; {
		case char == '\\' && quote != '\'':
			i += 2
		case char == '\'' || char == '"':
			if quote == char {
				quote = 0
			} else if quote == 0 && !isApostrophe(text, i) {
				quote = char
			}
			i++
		case isNamePart(char):
			start := i
			for i < len(text) && isNamePart(text[i]) {
				i++
			}
			if found, ok := expected.valueOf(text, span{start, i}, quote); ok {
				spans, i, expected = append(spans, found.values...), found.next, option{}
			} else if found, ok := secretAt(text, span{start, i}, quote); ok {
				spans, i = append(spans, found.values...), found.next
			} else if taken, ok := secretOption(text[start:i]); ok && strings.HasPrefix(text[i:], " ") {
				expected = taken
			}
		case strings.IndexByte(";&|\n", char) >= 0 && (quote == 0 || char != '&'):
			i, expected = i+1, option{}
		default:
			i++
		}
	}
	return spans
}

func isNamePart(char byte) bool {
	return isLetter(char) || char >= '0' && char <= '9' || char == '_' || char == '-'
}

func isLetter(char byte) bool { return char|0x20 >= 'a' && char|0x20 <= 'z' }

// isApostrophe tells the mark in "don't", as comments have it, from a quote.
func isApostrophe(text string, i int) bool {
	return text[i] == '\'' && i > 0 && i+1 < len(text) && isLetter(text[i-1]) && isLetter(text[i+1])
}

type finding struct {
	values []span
	// next is where the scan goes on.
	next int
}

// secretAt looks at a word and what follows it.
func secretAt(text string, word span, quote byte) (finding, bool) {
	name, rest := text[word.start:word.end], text[word.end:]
	if strings.HasSuffix(strings.ToLower(text[max(0, word.start-len("$env:")):word.start]), "$env:") {
		rest = strings.TrimLeft(rest, " ")
		if after, assigns := strings.CutPrefix(rest, "="); assigns && isSecretName(name) {
			return valueAt(text, len(text)-len(strings.TrimLeft(after, " ")), quote), true
		}
	}
	switch {
	case strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, "==") && isSecretName(name):
		found := valueAt(text, word.end+1, quote)
		if quote != 0 && text[word.start-1] == quote && len(found.values) > 0 {
			// In 'NAME=a b', as env and docker take it, spaces belong to the value. In a script they would not.
			if end, closed := quotedEnd(text, word.end+1, string(quote), 0); closed && !isScript(text[:word.start-1]) {
				found = finding{[]span{{word.end + 1, end}}, end}
			}
		}
		if len(found.values) == 1 && !environ.IsSecret(name, text[found.values[0].start:found.values[0].end]) {
			found.values = nil // a switch
		}
		return found, true
	case name == "Bearer" && strings.HasPrefix(rest, " ") && strings.HasSuffix(strings.TrimRight(text[:word.start], " "), ":"):
		return valueAt(text, word.end+1, quote), true
	case strings.HasPrefix(rest, "://"):
		start := word.end + len("://")
		authority := text[start:skipUntil(text, start, wordEnds+"/")]
		colon, at := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
		if colon < 0 || colon+1 >= at || authority[colon+1] == '$' {
			return finding{}, false
		}
		return finding{[]span{{start + colon + 1, start + at}}, start + at}, true
	case environ.IsSecret("", name):
		// The dots are those of a JSON web token.
		for word.end < len(text) && (isNamePart(text[word.end]) || text[word.end] == '.') {
			word.end++
		}
		return finding{[]span{word}, word.end}, true
	}
	return finding{}, false
}

// isScript reports whether the quoted word after this text may be run, and so must stay in sight.
func isScript(before string) bool {
	before = strings.TrimRight(before, " ")
	switch before[strings.LastIndexAny(before, wordEnds)+1:] {
	case "env", "export", "-e", "--env", "--env=", "--build-arg":
		return false
	}
	return true
}

// isSecretName passes over sort's --key and Python's key=.
func isSecretName(name string) bool {
	bare := strings.TrimLeft(name, "-")
	return bare != "key" && bare != "keys" && environ.IsSecret(strings.ReplaceAll(bare, "-", "_"), "any")
}

func skipUntil(text string, from int, ends string) int {
	if at := strings.IndexAny(text[from:], ends); at >= 0 {
		return from + at
	}
	return len(text)
}

// valueAt returns the literal parts of the word at i, up to its first substitution. Outer is the quote that is open around it.
func valueAt(text string, i int, outer byte) finding {
	var found finding
	keep := func(start, end int) {
		if end > start {
			found.values = append(found.values, span{start, end})
		}
	}
	for start := i; i < len(text); start = i {
		opening := text[i : i+1]
		if outer == '"' && strings.HasPrefix(text[i:], `\"`) {
			opening = `\"`
		} else if strings.HasPrefix(text[i:], `$'`) && outer != '\'' {
			opening = `$'`
		}
		switch {
		case text[i] == outer:
			found.next = i
			return found
		case opening == `'` || opening == `$'` || opening == `"` || opening == `\"`:
			start += len(opening)
			end, closed := quotedEnd(text, start, strings.TrimPrefix(opening, "$"), outer)
			if keep(start, end); !closed {
				// The scan must see the quote that stays open.
				found.next = i
				return found
			}
			i = end + len(strings.TrimPrefix(opening, "$"))
		default:
			for i < len(text) && !strings.Contains(wordEnds, text[i:i+1]) && (outer == '\'' || !expands(text[i:])) && (i > start || text[i] != '$') {
				if text[i] == '\\' && (outer == '"' && strings.HasPrefix(text[i:], `\"`) || i+1 == len(text)) {
					break
				} else if text[i] == '\\' && outer != '\'' {
					i++
				}
				i++
			}
			if keep(start, i); i == start {
				found.next = i
				return found
			}
		}
	}
	found.next = i
	return found
}

// quotedEnd returns where the literal text in a quote ends, and whether that is at its closing.
func quotedEnd(text string, i int, closing string, outer byte) (end int, closed bool) {
	for ; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], closing):
			return i, true
		case text[i] == outer, (closing != `'` || outer == '"') && expands(text[i:]):
			return i, false
		case text[i] == '\\' && closing != `'` && i+1 < len(text):
			i++
		}
	}
	return i, false
}

// expands reports whether text starts with a substitution or a variable.
func expands(text string) bool {
	return text[0] == '`' || strings.HasPrefix(text, "$(") || strings.HasPrefix(text, "${") || strings.HasPrefix(text, "$[") ||
		len(text) > 1 && text[0] == '$' && (isLetter(text[1]) || text[1] == '_')
}
