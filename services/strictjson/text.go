package strictjson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// textMode says how much a string's content matters.
type textMode int

const (
	// exact refuses what could only be stored altered: invalid UTF-8, half a surrogate pair, and
	// JSON5's needless escapes, which turn "C:\dir" into "C:dir" and "\d+" into "d+".
	exact textMode = iota
	// tolerant lets those through, for text that is another program's business.
	tolerant
	// discard is tolerant, and keeps nothing.
	discard
)

const unknownEscape = `unknown escape: write \\ for a backslash`

func (s *scanner) atQuote() bool {
	return s.peek() == '"' || s.json5 && s.peek() == '\''
}

// text consumes a quoted string.
func (s *scanner) text(mode textMode) (string, error) {
	start := s.pos + 1
	end, err := s.closingQuote()
	if err != nil {
		return "", err
	}
	raw := s.data[start:end]
	s.pos = end + 1
	switch {
	case mode == discard:
		return "", nil
	case mode == exact && !utf8.Valid(raw):
		return "", s.syntax(start-1, "this string is not valid UTF-8")
	case bytes.IndexByte(raw, '\\') < 0:
		return string(raw), nil
	}
	var out strings.Builder
	out.Grow(len(raw))
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			out.Write(raw)
			return out.String(), nil
		}
		out.Write(raw[:i])
		raw = raw[i:]
		r, size := unescape(raw, s.json5)
		switch {
		case size == 0 && mode == exact:
			return "", s.syntax(end-len(raw), unknownEscape)
		case size == 0:
			size = 1
		case utf16.IsSurrogate(r) && mode == exact:
			return "", s.syntax(end-len(raw), "%s is half of a surrogate pair", raw[:size])
		case r != noRune:
			out.WriteRune(r)
		}
		raw = raw[size:]
	}
}

// closingQuote finds the end of the string that starts here.
func (s *scanner) closingQuote() (int, error) {
	data, quote := s.data, s.peek()
	for i := s.pos + 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == quote:
			return i, nil
		case c == '\\':
			if i+1 == len(data) {
				break
			}
			_, size := unescape(data[i:], s.json5)
			if size == 0 && !s.json5 {
				return 0, s.syntax(i, unknownEscape)
			}
			i += max(size, 2) - 1
		case c >= ' ':
		case c == '\n' || c == '\r':
			return 0, s.syntax(i, `line break inside a string: close the quote, or write \n`)
		case !s.json5:
			return 0, s.syntax(i, `control character inside a string: write \u%04x`, c)
		}
	}
	return 0, s.syntax(s.pos, "this string is never closed")
}

// noRune is what a line continuation stands for.
const noRune rune = -1

// unescape reads the escape at the start of raw, which has at least two bytes. The size is 0
// when it is not one.
func unescape(raw []byte, json5 bool) (r rune, size int) {
	if i := strings.IndexByte(`"\/bfnrt`, raw[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	if r, size = hexEscape(raw, `\u`, 4); size > 0 {
		if utf16.IsSurrogate(r) {
			low, _ := hexEscape(raw[size:], `\u`, 4)
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				return pair, 2 * size
			}
		}
		return r, size
	}
	if !json5 {
		return 0, 0
	}
	if i := strings.IndexByte(`'v0`, raw[1]); i >= 0 {
		return rune("'\v\x00"[i]), 2
	}
	for _, lineEnd := range [...]string{"\r\n", "\n", "\r", "\u2028", "\u2029"} {
		if bytes.HasPrefix(raw[1:], []byte(lineEnd)) {
			return noRune, 1 + len(lineEnd)
		}
	}
	return hexEscape(raw, `\x`, 2)
}

func hexEscape(raw []byte, prefix string, digits int) (r rune, size int) {
	size = len(prefix) + digits
	if len(raw) < size || string(raw[:len(prefix)]) != prefix {
		return 0, 0
	}
	n, err := strconv.ParseUint(string(raw[len(prefix):size]), 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(n), size
}
