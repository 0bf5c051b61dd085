package screen

import (
	"bytes"
	"strconv"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Drawing commands are valid UTF-8 text, CR, LF, BS, HT, and control sequences with
// checked parameters and absolute rows. These final bytes have a meaning of our own.
const (
	setTab       = 'W'
	reverseIndex = '^'
	// forget resets the tab stops and saved cursors.
	forget = '~'
)

// The modes that drawing commands switch.
const (
	gridInsert = iota
	gridWrap
	gridAlternate
)

func appendCSI(to []byte, final byte, params ...int) []byte {
	to = append(to, ansi.ESC, '[')
	for i, n := range params {
		if i > 0 {
			to = append(to, ';')
		}
		to = strconv.AppendInt(to, int64(n), 10)
	}
	return append(to, final)
}

// sequenceSize measures the sequence that commands starts with.
func sequenceSize(commands []byte) int {
	return 3 + bytes.IndexFunc(commands[2:], func(r rune) bool { return r >= '@' })
}

func appendMove(to []byte, at uv.Position) []byte { return appendCSI(to, 'H', at.Y+1, at.X+1) }

// appendPen sets the pen, whatever it was.
func appendPen(to []byte, pen uv.Style) []byte {
	if to = append(to, ansi.ResetStyle...); !pen.IsZero() {
		to = append(to, pen.String()...)
	}
	return to
}

// runeWidth is 0, 1 or 2. As in xterm, and in the programs that draw for it,
// a character's width does not depend on its neighbours.
func runeWidth(r rune) int {
	_, width := ansi.FirstGraphemeCluster(string(r), ansi.GraphemeWidth)
	return width
}
