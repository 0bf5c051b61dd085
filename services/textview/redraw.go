package textview

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxRedraws is how often a line in a pipe may return to its start and still count as data.
	maxRedraws = 10
	// minFolded is the length below which such a line floods nothing.
	minFolded = 2048
	// maxJump bounds the blanks that one cursor movement can add.
	maxJump = 200
	// maxEdited bounds the line in which characters are inserted and deleted, as each costs its length.
	maxEdited = 4096
)

// foldRedraws shortens progress bars to their last state. In a pipe a CR may be
// data, so few stay as they are, and many leave a note.
func foldRedraws(text string) string {
	if strings.Count(text, "\r") <= maxRedraws {
		return text
	}
	var folded strings.Builder
	for line := range strings.Lines(text) {
		drawings := strings.Trim(line, "\r\n")
		if redraws := strings.Count(drawings, "\r"); redraws > maxRedraws && len(drawings) > minFolded {
			fmt.Fprintf(&folded, "[... %d redraws omitted ...]", redraws)
			line = line[strings.LastIndexByte(strings.TrimRight(line, "\r\n"), '\r'):]
		}
		folded.WriteString(line)
	}
	return folded.String()
}

// drawLines leaves each line as a terminal would after all its redraws. It
// follows only movement within a line: a screen is the emulator's work.
func drawLines(raw []byte) string {
	var text strings.Builder
	var current line
	for len(raw) > 0 {
		char, size := utf8.DecodeRune(raw)
		switch {
		case char == '\n':
			current.flush(&text)
			text.WriteByte('\n')
		case char == '\r':
			current.column = 0
		case char == '\b':
			current.column = max(0, current.column-1)
		case char == esc:
			size, _ = escapeLength(raw)
			if parameters, isCSI := bytes.CutPrefix(raw[:size], []byte("\x1b[")); isCSI && size > 2 {
				current.control(&text, parameters[:len(parameters)-1], raw[size-1])
			}
		case char == '\t' || char >= ' ' && char != 0x7f && !isC1(char):
			current.put(char)
		}
		raw = raw[size:]
	}
	current.flush(&text)
	return text.String()
}

type line struct {
	cells  []rune
	column int
}

func (l *line) put(char rune) {
	for len(l.cells) <= l.column {
		l.cells = append(l.cells, ' ')
	}
	l.cells[l.column] = char
	l.column++
}

func (l *line) flush(text *strings.Builder) {
	text.WriteString(string(l.cells))
	l.cells, l.column = l.cells[:0], 0
}

func (l *line) control(text *strings.Builder, parameters []byte, final byte) {
	if final == 'm' {
		return
	}
	number, _ := strconv.Atoi(string(parameters))
	count, at := min(max(number, 1), maxJump), min(l.column, len(l.cells))
	switch final {
	case 'C':
		l.column = min(l.column+count, len(l.cells)+maxJump)
	case 'D':
		l.column = max(0, l.column-max(number, 1))
	case 'G':
		l.column = count - 1
	case 'K':
		switch {
		case number == 0:
			l.cells = l.cells[:at]
		case number == 1 && at+1 < len(l.cells) && len(l.cells) < maxEdited:
			copy(l.cells, slices.Repeat([]rune{' '}, at+1))
		default:
			l.cells = l.cells[:0]
		}
	case 'J':
		if number == 0 {
			l.cells = l.cells[:at]
		}
	case '@':
		if len(l.cells) < maxEdited {
			l.cells = slices.Insert(l.cells, at, slices.Repeat([]rune{' '}, count)...)
		}
	case 'P':
		if len(l.cells) < maxEdited {
			l.cells = slices.Delete(l.cells, at, min(at+count, len(l.cells)))
		}
	case 'A', 'B', 'E', 'F', 'H', 'd', 'f':
		// What follows is on another row, so it must not overwrite this.
		if len(l.cells) > 0 {
			l.cells = append(l.cells, ' ')
		}
		l.flush(text)
	}
}
