// Package textview turns output bytes into text for a model or a person. It is
// pure, and knows nothing about runs.
package textview

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	esc = 0x1b
	bel = 0x07
	// maxEscape bounds an escape sequence, so that a stray ESC hides little.
	maxEscape = 4096
)

// Source is what a command wrote to, which decides what its control characters mean.
type Source int

// The sources.
const (
	Pipe Source = iota
	Terminal
)

// Text removes escape codes and replaces each invalid byte. Every newline
// stays, so line numbers are the same in the bytes and in the text.
func (s Source) Text(raw []byte) string {
	if s == Terminal {
		return drawLines(raw)
	}
	return foldRedraws(strip(raw))
}

func strip(raw []byte) string {
	if bytes.IndexByte(raw, esc) < 0 && bytes.IndexByte(raw, 0xc2) < 0 && utf8.Valid(raw) {
		return string(raw)
	}
	var text strings.Builder
	text.Grow(len(raw))
	for len(raw) > 0 {
		char, size := utf8.DecodeRune(raw)
		switch {
		case char == esc:
			// A move to the first column is a CR by another name.
			if size, _ = escapeLength(raw); string(raw[:size]) == "\x1b[1G" || string(raw[:size]) == "\x1b[G" {
				text.WriteByte('\r')
			}
		case !isC1(char):
			text.WriteRune(char)
		}
		raw = raw[size:]
	}
	return text.String()
}

// isC1 reports the control characters that are escape codes on their own.
func isC1(char rune) bool { return 0x80 <= char && char <= 0x9f }

// escapeLength measures the ECMA-48 sequence that raw starts with, and says
// whether more bytes could extend it. A terminal's parser would not do: it
// lets one broken sequence swallow all the lines after it.
func escapeLength(raw []byte) (length int, partial bool) {
	window := raw[:min(len(raw), maxEscape)]
	if len(window) == 1 {
		return 1, true
	}
	if strings.IndexByte("]PX^_", window[1]) >= 0 {
		return stringLength(window)
	}
	from, final := 1, byte(0x30)
	if window[1] == '[' {
		from, final = 2, 0x40
	}
	for i := from; i < len(window); i++ {
		if c := window[i]; c < 0x20 || c > 0x7e {
			return i, false
		} else if c >= final {
			return i + 1, false
		}
	}
	return len(window), len(window) < maxEscape
}

// stringLength measures a sequence that carries text, such as a window title.
// Of one that its line does not close, only the introducer goes.
func stringLength(window []byte) (length int, partial bool) {
	for i := 2; i < len(window); i++ {
		switch window[i] {
		case bel:
			return i + 1, false
		case '\n':
			return 2, false
		case esc:
			// The terminator ESC \ is a sequence of its own.
			return i, false
		}
	}
	return 2, len(window) < maxEscape
}

// Settled returns how much of raw reads the same whatever follows it: all but
// an unfinished character or escape sequence at its end.
func Settled(raw []byte) int {
	recent := max(0, len(raw)-maxEscape)
	if at := bytes.LastIndexByte(raw[recent:], esc); at >= 0 {
		at += recent
		if _, partial := escapeLength(raw[at:]); partial {
			return unclosedFrom(raw, at)
		}
	}
	for at := len(raw) - 1; at >= max(0, len(raw)-utf8.UTFMax); at-- {
		if utf8.RuneStart(raw[at]) {
			if !utf8.FullRune(raw[at:]) {
				return at
			}
			break
		}
	}
	return len(raw)
}

// unclosedFrom steps back over sequences that only the ESC at the given place closes.
func unclosedFrom(raw []byte, at int) int {
	for floor := max(0, at-4*maxEscape); ; {
		before := bytes.LastIndexByte(raw[floor:at], esc)
		if before < 0 {
			return at
		}
		if _, partial := escapeLength(raw[floor+before : at]); !partial {
			return at
		}
		at = floor + before
	}
}
