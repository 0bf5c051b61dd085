package textview

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// Display returns what may be shown on an onlooker's terminal: text, and the
// codes that draw or choose input modes. Queries go, since the host answers
// them, and so does what reaches the window or the clipboard.
func Display(raw []byte) []byte {
	shown := make([]byte, 0, len(raw))
	for len(raw) > 0 {
		char, size := utf8.DecodeRune(raw)
		switch {
		case char == esc:
			if size, _ = escapeLength(raw); draws(raw[:size]) {
				shown = append(shown, raw[:size]...)
			}
		case char != enquiry && !isC1(char):
			shown = utf8.AppendRune(shown, char)
		}
		raw = raw[size:]
	}
	return shown
}

const enquiry = 0x05

func draws(sequence []byte) bool {
	if len(sequence) < 2 {
		return false
	}
	final := sequence[len(sequence)-1]
	switch {
	case sequence[1] == '(' || sequence[1] == ')':
		return len(sequence) == 3
	case sequence[1] != '[':
		return len(sequence) == 2 && strings.IndexByte("78=>DEHMc", final) >= 0
	case final == 'h' || final == 'l':
		return knownModes(string(sequence[2 : len(sequence)-1]))
	case final == 'q':
		return bytes.HasSuffix(sequence, []byte(" q"))
	}
	plain := len(sequence) > 2 && len(bytes.Trim(sequence[2:len(sequence)-1], "0123456789;:")) == 0
	return plain && strings.IndexByte("@ABCDEFGHIJKLMPSTXZ`abdefgmrsu", final) >= 0
}

// ResetModes undoes all that Display lets a program leave set.
const ResetModes = "\x1b[?1047l\x1b7\x1b[r\x1b8\x1b[0m\x1b(B\x0f\x1b[0 q\x1b[?25h\x1b[?7h\x1b[4l\x1b[?1l\x1b>" +
	"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2026l"

func knownModes(parameters string) bool {
	numbers, private := strings.CutPrefix(parameters, "?")
	for number := range strings.SplitSeq(numbers, ";") {
		if private && !slices.Contains(strings.Fields("1 7 25 47 1047 1048 1049 1000 1002 1003 1004 1006 2004 2026"), number) || !private && number != "4" {
			return false
		}
	}
	return true
}
