package screen

import (
	"unicode/utf8"

	"charm.land/cvt"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// Parts of an ansi.Cmd, besides its final byte.
const (
	private   = '?' << parser.PrefixShift
	secondary = '>' << parser.PrefixShift
	dollar    = '$' << parser.IntermedShift
	bang      = '!' << parser.IntermedShift
	space     = ' ' << parser.IntermedShift
)

// Display is a screen that output draws on. It follows by itself all that needs neither the cells nor
// the cursor's position. It is not safe for concurrent use.
type Display struct {
	scanner scanner
	backlog backlog
	grid    grid
	fed     int64

	answering bool
	replies   []byte

	size  Size
	modes modeSet
	brush
	// saved has what each screen saved with its cursor, the main one's first.
	saved [2]brush
	// page is 1 on the alternate screen.
	page        int
	region      region
	cursorStyle int
	// last is the last character, for repeats, and lastWidth its width.
	last      rune
	lastWidth int
}

// brush is how characters are drawn.
type brush struct {
	pen uv.Style
	// lineDrawing is set for those of G0 and G1 that hold DEC's graphics; shift picks one.
	lineDrawing [2]bool
	shift       int
}

// region is the rows that scroll, from 1 and inclusive.
type region struct{ top, bottom int }

// New returns an empty screen. With answering, Feed replies to the program's queries.
func New(size Size, answering bool) *Display {
	d := &Display{size: size, answering: answering, grid: newGrid(size), region: region{1, size.Rows}}
	d.modes = autoWrap.bit() | cursorVisible.bit()
	d.barrier()
	return d
}

// Feed returns the replies that output asks for.
func (d *Display) Feed(output []byte) (replies []byte) {
	d.fed += int64(len(output))
	d.scanner.scan(output, d)
	replies, d.replies = d.replies, nil
	return replies
}

// catchUp brings the grid up to date.
func (d *Display) catchUp() {
	d.grid.wake()
	d.grid.run(d.backlog.commands)
	d.backlog.commands, d.backlog.sweeps = d.backlog.commands[:0], 0
	d.barrier()
}

func (d *Display) makeRoom() {
	if d.backlog.full() {
		d.catchUp()
	}
}

// Sleep frees the emulator until somebody looks again.
func (d *Display) Sleep() {
	if d.grid.awake() {
		d.catchUp()
		d.grid.sleep(d.pen)
		d.backlog.commands = nil
	}
}

// Resize cuts lines, and does not wrap them again.
func (d *Display) Resize(size Size) {
	if size != d.size {
		d.catchUp()
		d.grid.resize(size)
		d.size, d.region = size, region{1, size.Rows}
		d.barrier()
	}
}

// barrier keeps all that is in the backlog from being skipped.
func (d *Display) barrier() {
	ordinary := d.modes.has(autoWrap) && !d.modes.has(insertMode)
	d.backlog.restart(d.size, ordinary && d.region == region{1, d.size.Rows}, ordinary)
}

// draw adds a command whose effect the backlog does not understand.
func (d *Display) draw(final byte, params ...int) {
	d.backlog.add(final, params...)
	d.barrier()
	d.makeRoom()
}

// text takes printable ASCII.
func (d *Display) text(text []byte) {
	if d.lineDrawing[d.shift] {
		for _, b := range text {
			r := rune(b)
			if glyph, ok := cvt.SpecialDrawing[b]; ok {
				r, _ = utf8.DecodeRuneInString(glyph)
			}
			d.char(r)
		}
		return
	}
	d.last, d.lastWidth = rune(text[len(text)-1]), 1
	d.backlog.text(text, &d.pen)
	d.makeRoom()
}

func (d *Display) char(r rune) {
	if r >= ansi.PAD && r <= ansi.APC {
		return
	}
	if r != d.last {
		d.last, d.lastWidth = r, runeWidth(r)
	}
	d.backlog.char(r, d.lastWidth, &d.pen)
	d.makeRoom()
}

func (d *Display) control(b byte) {
	switch b {
	case ansi.CR:
		d.backlog.carriageReturn(&d.pen)
	case ansi.LF, ansi.VT, ansi.FF:
		d.backlog.lineFeed(&d.pen)
	case ansi.BS, ansi.HT:
		d.backlog.sideways(b)
	case ansi.SO:
		d.shift = 1
	case ansi.SI:
		d.shift = 0
	}
	d.makeRoom()
}

// escape takes what follows ESC.
func (d *Display) escape(body []byte) {
	switch string(body) {
	case "7":
		d.save()
	case "8":
		d.restore()
	case "=", ">":
		d.setMode(keypad, body[0] == '=')
	case "E":
		d.control(ansi.CR)
		d.control(ansi.LF)
	case "D":
		d.control(ansi.LF)
	case "H":
		d.draw(setTab)
	case "M":
		d.draw(reverseIndex)
	case "c":
		d.reset()
	default:
		if body[0] == '(' || body[0] == ')' {
			d.lineDrawing[body[0]-'('] = body[1] == '0'
		}
	}
}

func (d *Display) sequence(command ansi.Cmd, params ansi.Params) {
	first, final := param(params, 0), command.Final()
	count := max(first, 1)
	switch command {
	case 'm':
		uv.ReadStyle(params, &d.pen)
		d.backlog.style(params)
	case 'K':
		d.backlog.eraseInLine(first)
	case 'J', 'g':
		d.draw(final, first)
	case '@', 'C', 'D', 'G', 'I', 'P', 'X', 'Z':
		d.draw(final, min(count, d.size.Cols))
	case 'A', 'B', 'E', 'F', 'L', 'M', 'S', 'T':
		d.draw(final, min(count, d.size.Rows))
	case '`':
		d.sequence('G', params)
	case 'a':
		d.sequence('C', params)
	case 'e':
		d.sequence('B', params)
	case 'd':
		d.draw('d', d.absoluteRow(count))
	case 'H', 'f':
		d.draw('H', d.absoluteRow(count), max(param(params, 1), 1))
	case 'b':
		for i := 0; i < min(count, d.size.Cols) && d.lastWidth > 0; i++ {
			d.char(d.last)
		}
	case 'r':
		d.setRegion(count, param(params, 1))
	case 's':
		d.save()
	case 'u':
		d.restore()
	case 'h', 'l', private | 'h', private | 'l':
		for i := range params {
			d.setMode(modeOf(command, param(params, i)), final == 'h')
		}
	case space | 'q':
		d.cursorStyle = first
	case bang | 'p':
		d.softReset()
	default:
		d.answer(command, first)
	}
	d.makeRoom()
}

func modeOf(command ansi.Cmd, number int) mode {
	if command.Prefix() == 0 {
		return mode(-number)
	}
	return mode(number)
}

// rowOffset is the number of rows above the one that the program calls the first.
func (d *Display) rowOffset() int {
	if d.modes.has(originMode) {
		return d.region.top - 1
	}
	return 0
}

func (d *Display) absoluteRow(row int) int {
	if d.modes.has(originMode) {
		return min(row+d.rowOffset(), d.region.bottom)
	}
	return row
}

func (d *Display) home() { d.draw('H', d.absoluteRow(1), 1) }

func (d *Display) setRegion(top, bottom int) {
	if bottom == 0 || bottom > d.size.Rows {
		bottom = d.size.Rows
	}
	if top < bottom {
		d.region = region{top, bottom}
		d.draw('r', top, bottom)
		d.home()
	}
}

func (d *Display) setMode(m mode, on bool) {
	d.modes.set(m, on)
	switch m {
	case insertMode:
		d.draw(switchFinal(on), gridInsert)
	case autoWrap:
		d.draw(switchFinal(on), gridWrap)
	case originMode:
		d.home()
	case oldAlternate, alternate:
		if d.page = 0; on {
			d.page = 1
		}
		d.draw(switchFinal(on), gridAlternate)
	case savedCursor, alternateAndCursor:
		if on {
			d.save()
		}
		if m == alternateAndCursor {
			d.setMode(alternate, on)
		}
		if !on {
			d.restore()
		}
	}
}

func (d *Display) save() {
	d.saved[d.page] = d.brush
	d.draw('s')
}

func (d *Display) restore() {
	d.setBrush(d.saved[d.page])
	d.draw('u')
}

func (d *Display) setBrush(b brush) {
	d.brush = b
	d.backlog.commands = appendPen(d.backlog.commands, b.pen)
}

func (d *Display) softReset() {
	d.modes &^= originMode.bit() | cursorKeys.bit() | keypad.bit()
	d.modes.set(cursorVisible, true)
	d.setMode(insertMode, false)
	d.setMode(autoWrap, true)
	d.setBrush(brush{})
	d.region = region{1, d.size.Rows}
	d.draw('r', 1, d.size.Rows)
}

func (d *Display) reset() {
	d.setMode(alternate, false)
	d.modes, d.saved, d.cursorStyle = 0, [2]brush{}, 0
	d.softReset()
	d.draw(forget)
	d.home()
	d.draw('J', 2)
}
