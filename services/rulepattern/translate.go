package rulepattern

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

const (
	anyButLineEnd = `[^\n\r\u2028\u2029]`
	maxGroupDepth = 200
)

// translate closes the gaps between JavaScript and the engine's ECMAScript mode, which keeps some
// of .NET's syntax and meaning.
func translate(pattern string) (string, error) {
	var out strings.Builder
	units := codeUnits(pattern)
	inClass, depth := false, 0
	for i := 0; i < len(units); i++ {
		c := units[i]
		switch {
		case c == '\\' && i+1 < len(units) && !utf16.IsSurrogate(units[i+1]):
			i++
			out.WriteString(`\` + string(units[i]))
			continue
		case c == '\\' && i+1 < len(units):
			continue
		case utf16.IsSurrogate(c), inClass && c == '[':
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '.':
			out.WriteString(anyButLineEnd)
			continue
		case c == ')':
			if depth--; depth < 0 {
				return "", errors.New(`it has a ")" without a "("`)
			}
		case c == '(':
			if depth++; depth > maxGroupDepth {
				return "", fmt.Errorf("its groups nest more than %d deep", maxGroupDepth)
			}
			if !isGroupStart(string(units[i+1 : min(i+4, len(units))])) {
				return "", errors.New(`"(?" must go on with ":", "=", "!", "<=", "<!" or "<name>"; there are no flags such as (?i)`)
			}
		}
		out.WriteRune(c)
	}
	if depth == 0 && !inClass && strings.Contains(strings.ToLower(out.String()), `\ud`) {
		// The engine's search for where a match could start overlooks surrogates, so try every place.
		return `^[^]*?(?:` + out.String() + `)`, nil
	}
	return out.String(), nil
}

// isGroupStart checks what follows an opening parenthesis.
func isGroupStart(next string) bool {
	kind, special := strings.CutPrefix(next, "?")
	return !special || kind != "" && strings.ContainsRune(":=!<", rune(kind[0]))
}
