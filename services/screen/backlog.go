package screen

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

const (
	// A backlog may hold this much, and so much more for each cell: enough to see a screenful scroll off.
	backlogBase    = 32 << 10
	backlogPerCell = 32
	// maxSwept bounds, in cells, the work that short commands can store up for one catch-up.
	maxSwept = 1 << 20
	// wholeRow is the reach of an erase.
	wholeRow = math.MaxInt
)

// backlog holds drawing commands until they are needed. It cuts out those whose
// effect later ones undo, wherever the cursor was, and sets the pen in their place:
//
//   - lines that a screenful of lines has followed;
//   - in a line, frames (from one CR to the next) that a later frame covers;
//   - in a frame, a screenful of narrow characters between two others.
//
// Each kind lies inside the one before, so a cut never moves a mark still in use.
type backlog struct {
	commands []byte
	size     Size
	// sweeps counts the commands that may touch every cell.
	sweeps int
	// scrolls allows the first and third kind of cut, and overwrites the second.
	scrolls, overwrites bool

	// lines are cut from linesFrom to linesTo, which is in the bottom left corner.
	linesFrom int
	linesTo   mark
	// descent is at most how many rows the cursor has gone down since the later of the two.
	descent int

	// frame is the present one, if it began with a CR and has only gone right.
	frame frame
	// frames are the line's earlier ones that still show, each shorter than the one before.
	frames []frame
	// width counts the columns printed since the cursor last did anything else.
	width int

	// narrow counts the characters since narrowTo, or else narrowFrom, or else the first in a row.
	narrow               int
	narrowFrom, narrowTo mark
}

// mark is a place in the commands, with the pen there.
type mark struct {
	set    bool
	offset int
	pen    uv.Style
}

type frame struct {
	mark
	// reach is how many columns from the left it has replaced.
	reach int
}

func (b *backlog) full() bool {
	cells := b.size.Cols * b.size.Rows
	return len(b.commands) > backlogBase+backlogPerCell*cells || b.sweeps*cells > maxSwept
}

// add takes a command that no cut may pass. The caller then restarts.
func (b *backlog) add(final byte, params ...int) {
	b.commands = appendCSI(b.commands, final, params...)
	switch final {
	case 'J', 'L', 'M', 'S', 'T', 'h', 'l', reverseIndex:
		b.sweeps++
	}
}

// restart puts the commands so far beyond the reach of cuts.
func (b *backlog) restart(size Size, scrolls, overwrites bool) {
	b.size, b.scrolls, b.overwrites = size, scrolls, overwrites
	b.endStretch()
	b.endFrames()
	b.linesFrom, b.linesTo.set, b.descent = len(b.commands), false, 0
}

func (b *backlog) here(pen *uv.Style) mark { return mark{true, len(b.commands), *pen} }

// text adds printable ASCII.
func (b *backlog) text(text []byte, pen *uv.Style) {
	for len(text) > 0 {
		size := min(len(text), b.size.Cols*b.size.Rows-b.narrow)
		b.commands, text = append(b.commands, text[:size]...), text[size:]
		b.advanceNarrow(size, pen)
	}
}

func (b *backlog) char(r rune, width int, pen *uv.Style) {
	b.commands = utf8.AppendRune(b.commands, r)
	if width <= 1 {
		b.advanceNarrow(width, pen)
	} else {
		// Whether it fits at the end of a row depends on the column.
		b.width += width
		b.endNarrow()
	}
}

// advanceNarrow makes the third kind of cut: a screenful leaves the cursor in the bottom row, in the same column.
func (b *backlog) advanceNarrow(count int, pen *uv.Style) {
	b.width += count
	if b.narrow += count; b.narrow < b.size.Cols*b.size.Rows {
		return
	}
	b.narrow = 0
	switch {
	case !b.scrolls:
	case !b.narrowFrom.set:
		b.narrowFrom = b.here(pen)
	default:
		if b.narrowTo.set {
			b.cut(b.narrowFrom, b.narrowTo)
		}
		b.narrowTo = b.here(pen)
	}
}

func (b *backlog) style(params ansi.Params) {
	b.commands = append(b.commands, ansi.ESC, '[')
	for _, p := range params {
		separator := byte(';')
		if p.HasMore() {
			separator = ':'
		}
		b.commands = append(strconv.AppendInt(b.commands, int64(p.Param(0)), 10), separator)
	}
	b.commands[len(b.commands)-1] = 'm'
}

func (b *backlog) eraseInLine(part int) {
	b.commands = appendCSI(b.commands, 'K', part)
	if b.endNarrow(); b.width >= b.size.Cols || !b.frame.set {
		// Erasing calls off a wrap that is due.
		b.endStretch()
		b.endFrames()
	} else if part == 0 || part == 2 {
		b.frame.reach = wholeRow
	} else {
		b.frame.reach = max(b.frame.reach, b.width+1)
	}
}

// sideways adds a backspace or a tab.
func (b *backlog) sideways(control byte) {
	b.commands = append(b.commands, control)
	b.endStretch()
	b.endFrames()
}

// carriageReturn makes the second kind of cut.
func (b *backlog) carriageReturn(pen *uv.Style) {
	if b.frame.set && b.overwrites && b.width <= b.size.Cols {
		last := frame{b.frame.mark, max(b.frame.reach, b.width)}
		kept := len(b.frames)
		for kept > 0 && b.frames[kept-1].reach <= last.reach {
			kept--
		}
		if kept < len(b.frames) {
			b.cut(b.frames[kept].mark, last.mark)
			last.mark = b.frames[kept].mark
		}
		b.frames = append(b.frames[:kept], last)
	} else {
		b.endFrames()
	}
	b.endStretch()
	b.commands = append(b.commands, ansi.CR)
	b.frame = frame{mark: b.here(pen)}
}

// lineFeed makes the first kind of cut.
func (b *backlog) lineFeed(pen *uv.Style) {
	atLeft := b.frame.set && b.width == 0
	b.commands = append(b.commands, ansi.LF)
	b.endStretch()
	b.endFrames()
	if b.descent++; b.descent < b.size.Rows || !atLeft || !b.scrolls {
		return
	}
	if b.linesTo.set {
		var buffer [32]byte
		corner := appendPen(appendMove(buffer[:0], uv.Pos(0, b.size.Rows-1)), b.linesTo.pen)
		b.commands = slices.Replace(b.commands, b.linesFrom, b.linesTo.offset, corner...)
	}
	b.linesTo, b.descent = b.here(pen), 0
}

func (b *backlog) cut(from, to mark) {
	var pen []byte
	if from.pen != to.pen {
		pen = appendPen(nil, to.pen)
	}
	b.commands = slices.Replace(b.commands, from.offset, to.offset, pen...)
}

// endStretch counts the wraps in the text since the cursor last did anything else.
func (b *backlog) endStretch() {
	if b.width > b.size.Cols && b.size.Cols > 1 {
		b.descent += (b.width - 1) / b.size.Cols
	}
	b.width = 0
	b.endNarrow()
}

func (b *backlog) endFrames() { b.frame.set, b.frames = false, b.frames[:0] }

func (b *backlog) endNarrow() { b.narrow, b.narrowFrom.set, b.narrowTo.set = 0, false, false }
