package patch

import (
	"strings"
	"unicode"
)

// tolerance is how far a line may differ from the patch's copy. Each includes the ones before.
type tolerance int

const (
	exact tolerance = iota
	trailingSpace
	typography
	indentation
	tolerances // their number
)

func (t tolerance) String() string {
	return [...]string{"line ends", "trailing whitespace", "typographic characters", "indentation"}[t]
}

// key returns what is left of line to compare.
func (t tolerance) key(line string) string {
	if t >= typography {
		line = strings.Map(plain, line)
	}
	if t >= trailingSpace {
		line = strings.TrimRight(line, " \t\r")
	}
	if t >= indentation {
		line = strings.TrimLeft(line, " \t")
	}
	return line
}

// plain maps a typographic character to ASCII. Under strings.Map a byte that is not UTF-8
// becomes U+FFFD, which is also how the patch's author saw it.
func plain(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
		return r
	case '\u2018' <= r && r <= '\u201b':
		return '\''
	case '\u201c' <= r && r <= '\u201f':
		return '"'
	case '\u2010' <= r && r <= '\u2015', r == '\u2212':
		return '-'
	case unicode.Is(unicode.Zs, r):
		return ' '
	case r == '\ufeff':
		return -1
	}
	return r
}
