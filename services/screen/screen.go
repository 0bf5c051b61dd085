// Package screen emulates what a person would see on a terminal. It is pure.
//
// Output passes four stages. The scanner cuts it into bounded tokens. The
// display keeps modes and pen, answers queries, and reduces the rest to a few
// safe drawing commands. The backlog holds those, less what can't be seen any
// more. The grid runs them on the emulator, which is slow and large, and so
// exists only while somebody is looking.
package screen

import (
	"fmt"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Size is in cells. Callers keep it within 1..1000 by 1..500.
type Size struct{ Cols, Rows int }

// Modes are the program's choices that change what keys and pastes send.
type Modes struct{ ApplicationCursor, ApplicationKeypad, BracketedPaste bool }

// Screen is what the terminal shows at one moment.
type Screen struct {
	Size
	// Text is the rows joined by "\n", without trailing blanks or trailing empty rows.
	Text string
	// CursorRow and CursorCol count from 0.
	CursorRow, CursorCol int
	Alternate            bool
	// Repaint brings a real terminal of this size to the same state. It may end
	// inside a sequence, which the output from Fed on completes. Don't change it.
	Repaint []byte
	// Fed counts the bytes of output behind this screen.
	Fed int64
}

// Size returns the size without waking the emulator.
func (d *Display) Size() Size { return d.size }

// Modes returns the modes as of the last Feed.
func (d *Display) Modes() Modes {
	return Modes{d.modes.has(cursorKeys), d.modes.has(keypad), d.modes.has(bracketedPaste)}
}

// Awake reports whether there is an emulator for Sleep to free.
func (d *Display) Awake() bool { return d.grid.awake() }

// cleanSlate undoes whatever would disturb drawing, and clears the screen.
const cleanSlate = "\x1b[m\x1b(B\x0f\x1b[4l\x1b[?6l\x1b[r\x1b[H\x1b[J"

// Screen returns what shows now.
func (d *Display) Screen() Screen {
	d.catchUp()
	cursor := d.grid.cursor()
	return Screen{
		Size: d.size, Text: d.grid.text(), CursorRow: cursor.Y, CursorCol: cursor.X,
		Alternate: d.page == 1, Repaint: d.repaint(), Fed: d.fed,
	}
}

func (d *Display) repaint() []byte {
	g := &d.grid
	out := []byte(cleanSlate)
	if g.main != nil {
		out = d.saved[0].append(appendMove(appendRows(out, g.main), g.saved[0]))
		out = append(out, ansi.SetModeAltScreenSaveCursor+cleanSlate...)
	}
	out = d.saved[d.page].append(appendMove(appendRows(out, g.rows()), g.saved[d.page]))
	out = brush{}.append(append(out, ansi.SaveCursor...))
	if d.region != (region{1, d.size.Rows}) {
		out = appendCSI(out, 'r', d.region.top, d.region.bottom)
	}
	// Turning off one mouse mode ends them all, so those that are on come last.
	for _, on := range []bool{false, true} {
		for _, m := range trackedModes {
			if d.modes.has(m) == on {
				out = m.append(out, on)
			}
		}
	}
	at := g.cursor()
	if g.atEdge {
		at = g.characterAt(at)
	}
	out = appendMove(out, uv.Pos(at.X, max(at.Y-d.rowOffset(), 0)))
	if cell := g.emulator.CellAt(at.X, at.Y); g.atEdge {
		// Only printing in the last column makes the next character wrap.
		out = append(appendPen(out, cell.Style), cell.Content...)
	}
	out = append(d.append(out), ansi.SetCursorStyle(d.cursorStyle)...)
	return append(out, d.scanner.unfinished()...)
}

func (b brush) append(to []byte) []byte {
	for i, lineDrawing := range b.lineDrawing {
		set := byte('B')
		if lineDrawing {
			set = '0'
		}
		to = append(to, ansi.ESC, "()"[i], set)
	}
	return appendPen(append(to, []byte{ansi.SI, ansi.SO}[b.shift]), b.pen)
}

func (m mode) append(to []byte, on bool) []byte {
	switch {
	case m == keypad && on:
		return append(to, ansi.KeypadApplicationMode...)
	case m == keypad:
		return append(to, ansi.KeypadNumericMode...)
	case m < 0:
		return appendCSI(to, switchFinal(on), int(-m))
	}
	return fmt.Appendf(to, "\x1b[?%d%c", m, switchFinal(on))
}
