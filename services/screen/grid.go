package screen

import (
	"bytes"
	"unicode/utf8"

	"charm.land/cvt"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// grid runs drawing commands on the emulator. It does itself what the emulator
// lacks, hides, or does unlike xterm: wrapping, inserting, combining marks, tab
// stops, saved cursors and the alternate screen.
type grid struct {
	// emulator is nil during sleep, when the commands in folded would bring it back.
	emulator *cvt.Emulator
	folded   []byte

	size         Size
	region       region
	tabs         *uv.TabStops
	wrap, insert bool
	// atEdge means that the last column was just printed, so the next character wraps.
	atEdge bool
	// early counts the rows scrolled in ahead of their line feeds. It is 0 between runs.
	early int
	saved [2]uv.Position
	// main has the main screen's rows while the alternate one shows, and is nil otherwise.
	main []string

	params  ansi.Params
	scratch []byte
}

func newGrid(size Size) grid {
	return grid{size: size, region: region{1, size.Rows}, tabs: uv.DefaultTabStops(size.Cols), wrap: true}
}

func (g *grid) awake() bool { return g.emulator != nil }

func (g *grid) wake() {
	if g.awake() {
		return
	}
	g.emulator = cvt.NewEmulator(g.size.Cols, g.size.Rows)
	// The zero value keeps no lines.
	*g.emulator.Scrollback() = cvt.Scrollback{}
	_, _ = g.emulator.WriteString(ansi.ResetModeAutoWrap)
	g.send('r', g.region.top, g.region.bottom)
	g.redraw(g.folded)
	g.folded = nil
}

// sleep frees the emulator, whose pen is given.
func (g *grid) sleep(pen uv.Style) {
	g.folded = bytes.Clone(appendPen(appendMove(appendRows(nil, g.rows()), g.cursor()), pen))
	g.emulator = nil
}

// redraw runs commands of our own making, which the program's modes must not affect.
func (g *grid) redraw(commands []byte) {
	insert, atEdge := g.insert, g.atEdge
	g.insert = false
	g.run(commands)
	g.insert, g.atEdge = insert, atEdge
}

func (g *grid) cursor() uv.Position { return g.emulator.CursorPosition() }

func (g *grid) page() int { return min(len(g.main), 1) }

func (g *grid) write(data []byte) { _, _ = g.emulator.Write(data) }

func (g *grid) send(final byte, params ...int) {
	g.scratch = appendCSI(g.scratch[:0], final, params...)
	g.write(g.scratch)
}

func (g *grid) move(to uv.Position) { g.send('H', max(to.Y, 0)+1, to.X+1) }

func (g *grid) run(commands []byte) {
	for len(commands) > 0 {
		size := printablePrefix(commands[:min(len(commands), g.size.Cols)])
		switch b := commands[0]; {
		case size > 0:
			size = min(size, g.room(1, commands))
			g.print(commands[:size], size)
		case b == ansi.ESC:
			size = sequenceSize(commands)
			g.sequence(commands[:size])
		case b == ansi.HT:
			size = 1
			g.tab(1)
		case b == ansi.LF:
			size = 1
			g.lineFeed(commands[1:])
		case b < ' ':
			size, g.atEdge = 1, false
			g.write(commands[:1])
		default:
			var r rune
			r, size = utf8.DecodeRune(commands)
			if width := runeWidth(r); width == 0 {
				g.combine(r)
			} else if width <= g.room(width, commands) {
				g.print(commands[:size], width)
			}
		}
		commands = commands[size:]
	}
}

// room wraps if a character of this width needs it, and returns the columns left.
func (g *grid) room(width int, ahead []byte) int {
	if g.wrap && (g.atEdge || g.cursor().X+width > g.size.Cols) {
		g.write([]byte{ansi.CR})
		g.lineFeed(ahead)
	}
	return g.size.Cols - g.cursor().X
}

func (g *grid) print(text []byte, width int) {
	if g.insert {
		g.shift(width)
	}
	g.atEdge = g.cursor().X+width == g.size.Cols
	g.write(text)
}

func (g *grid) tab(count int) {
	at := g.cursor()
	g.move(uv.Pos(g.tabs.Find(at.X, count), at.Y))
}

func (g *grid) sequence(sequence []byte) {
	final := sequence[len(sequence)-1]
	if final == 'm' {
		g.write(sequence)
		return
	}
	_, g.params = parseCSI(sequence[2:], g.params)
	first, at := param(g.params, 0), g.cursor()
	g.atEdge = g.atEdge && (final == 's' || final == 'h' || final == 'l')
	switch final {
	case '@':
		g.shift(first)
	case 'P':
		g.shift(-first)
	case 'J':
		g.eraseInDisplay(first)
	case 'I':
		g.tab(first)
	case 'Z':
		g.tab(-first)
	case setTab:
		g.tabs.Set(at.X)
	case 'g':
		switch first {
		case 0:
			g.tabs.Reset(at.X)
		case 3:
			g.tabs.Clear()
		}
	case 's':
		g.saved[g.page()] = at
	case 'u':
		g.move(g.saved[g.page()])
	case 'r':
		g.region = region{first, param(g.params, 1)}
		g.write(sequence)
		g.move(at)
	case 'h', 'l':
		g.setMode(first, final == 'h')
	case reverseIndex:
		g.write([]byte(ansi.ReverseIndex))
	case forget:
		g.tabs, g.saved = uv.DefaultTabStops(g.size.Cols), [2]uv.Position{}
	default:
		g.write(sequence)
	}
}

func (g *grid) eraseInDisplay(part int) {
	switch at := g.cursor(); part {
	case 0, 2:
		g.send('J', part)
	case 1:
		// The emulator would erase the cursor's whole row.
		if at.Y > 0 {
			g.move(uv.Pos(0, at.Y-1))
			g.send('J', 1)
			g.move(at)
		}
		g.send('K', 1)
	}
}

func (g *grid) setMode(which int, on bool) {
	switch {
	case which == gridInsert:
		g.insert = on
	case which == gridWrap:
		g.wrap = on
	case on && g.main == nil:
		g.main, g.atEdge = g.rows(), false
		g.send('J', 2)
	case !on && g.main != nil:
		// The emulator's saved cursor, which has no other use, keeps position and pen.
		g.send('s')
		g.send('m')
		g.send('J', 2)
		g.redraw(appendRows(nil, g.main))
		g.write([]byte(ansi.RestoreCursor))
		g.main, g.atEdge = nil, false
	}
}

// resize drops rows from the top if it must, to keep the cursor's line on each screen.
func (g *grid) resize(size Size) {
	at := g.cursor()
	if g.atEdge && size.Cols > g.size.Cols {
		at.X++
	}
	g.atEdge = g.atEdge && size.Cols == g.size.Cols
	excess := func(cursor uv.Position) int { return max(cursor.Y+1-size.Rows, 0) }
	if g.main != nil {
		lost := min(excess(g.saved[0]), len(g.main)-1)
		g.main, g.saved[0].Y = g.main[lost:min(lost+size.Rows, len(g.main))], g.saved[0].Y-lost
		for y, row := range g.main {
			g.main[y] = truncate(row, size.Cols)
		}
	}
	if lost := excess(at); lost > 0 {
		g.send('r')
		g.send('S', lost)
		g.saved[g.page()].Y = max(g.saved[g.page()].Y-lost, 0)
	}
	g.emulator.Resize(size.Cols, size.Rows)
	g.size, g.region, g.tabs = size, region{1, size.Rows}, uv.DefaultTabStops(size.Cols)
	g.move(at)
	for y := range size.Rows {
		g.mend(y)
	}
}
