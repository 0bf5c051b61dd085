package plan

import (
	"strings"
	"unicode"

	"github.com/reins/reins/nodehost/shell"
)

// powerShellWords reads one command with literal words, and nothing else of the language.
func powerShellWords(text string) (argv []string, ok bool) {
	text, called := strings.CutPrefix(strings.Trim(text, " \t\r\n"), "&")
	for rest := []rune(text); len(rest) > 0; {
		if isBlank(rest[0]) {
			rest = rest[1:]
			continue
		}
		// Without the call operator, a quoted name is only a string.
		if len(argv) == 0 && !called && !isBare(rest[0], true) {
			return nil, false
		}
		var value string
		if value, rest, ok = powerShellWord(rest); !ok {
			return nil, false
		}
		argv = append(argv, value)
	}
	return argv, len(argv) > 0 && argv[0] != "" && !strings.Contains(text, "\x00")
}

func powerShellWord(text []rune) (value string, rest []rune, ok bool) {
	var read []rune
	for rest = text; len(rest) > 0 && !isBlank(rest[0]); {
		first := len(rest) == len(text)
		if isBare(rest[0], first) {
			read, rest = append(read, rest[0]), rest[1:]
			continue
		}
		if read, rest, ok = appendQuoted(read, rest); !ok {
			return "", nil, false
		}
		if first {
			// PowerShell ends a word here that began with a quote, even if no space follows.
			return string(read), rest, len(rest) == 0 || isBlank(rest[0])
		}
	}
	// After --%, the rest of the line follows other rules. A comma at the end continues a list.
	return string(read), rest, string(read) != "--%" && text[len(text)-len(rest)-1] != ','
}

// appendQuoted reads a string in which nothing is expanded.
func appendQuoted(read, text []rune) (longer, rest []rune, ok bool) {
	quotes, special := shell.SingleQuotes, ""
	if text[0] == '"' {
		quotes, special = `"`, "$`“”„"
	} else if !strings.ContainsRune(quotes, text[0]) {
		return nil, nil, false
	}
	for i := 1; i < len(text) && !strings.ContainsRune(special, text[i]); i++ {
		if strings.ContainsRune(quotes, text[i]) {
			if i++; i == len(text) || !strings.ContainsRune(quotes, text[i]) {
				return read, text[i:], true
			}
		}
		read = append(read, text[i])
	}
	return nil, nil, false
}

func isBlank(c rune) bool { return c == ' ' || c == '\t' }

// isBare reports whether a character means itself outside quotes.
func isBare(c rune, first bool) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(`_-./\:=+^%`, c) || !first && strings.ContainsRune("@~#,", c)
}
