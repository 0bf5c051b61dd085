package screen

import (
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
)

// maxCell bounds the bytes of a character with its combining marks.
const maxCell = 32

// characterAt returns the position of the character that covers a cell.
func (g *grid) characterAt(at uv.Position) uv.Position {
	if at.X > 0 && g.emulator.CellAt(at.X, at.Y).Width == 0 {
		at.X--
	}
	return at
}

// combine adds a mark to the character before the cursor.
func (g *grid) combine(mark rune) {
	at := g.cursor()
	if !g.atEdge {
		at.X--
	}
	at = g.characterAt(at)
	if cell := g.emulator.CellAt(at.X, at.Y); cell != nil && len(cell.Content) < maxCell {
		cell.Content += string(mark)
		g.edited(at.Y)
	}
}

// shift moves the rest of the cursor's row right, or left if by is negative.
// The emulator's own way destroys the wide characters that it moves.
func (g *grid) shift(by int) {
	at := g.cursor()
	count := min(max(by, -by), g.size.Cols-at.X)
	gap := at
	if by < 0 {
		gap.X = g.size.Cols - count
	}
	for i := range g.size.Cols - at.X - count {
		to, from := at.X+i, at.X+i+count
		if by > 0 {
			to, from = g.size.Cols-1-i, g.size.Cols-1-i-count
		}
		*g.emulator.CellAt(to, at.Y) = *g.emulator.CellAt(from, at.Y)
	}
	for i := range count {
		*g.emulator.CellAt(gap.X+i, at.Y) = uv.EmptyCell
	}
	g.mend(at.Y)
	g.edited(at.Y)
	g.move(gap)
	g.send('X', count)
	g.move(at)
}

// edited must follow a change through CellAt. The emulator clears a row only as far as it has seen it written.
func (g *grid) edited(y int) {
	last := g.characterAt(uv.Pos(g.size.Cols-1, y))
	g.emulator.SetCell(last.X, y, new(*g.emulator.CellAt(last.X, y)))
}

// mend blanks the halves of wide characters that have lost the other half.
func (g *grid) mend(y int) {
	for x := 0; x < g.size.Cols; x++ {
		cell, next := g.emulator.CellAt(x, y), g.emulator.CellAt(x+1, y)
		if cell.Width == 2 && next != nil && next.Width == 0 {
			x++
		} else if cell.Width != 1 {
			cell.Empty()
		}
	}
}

// rows renders each row as commands that start and end with the plain pen.
func (g *grid) rows() []string {
	rows := make([]string, g.size.Rows)
	var row []byte
	for y := range rows {
		end := g.size.Cols
		for end > 0 && *g.emulator.CellAt(end-1, y) == uv.EmptyCell {
			end--
		}
		var pen uv.Style
		row = row[:0]
		for x := range end {
			if cell := g.emulator.CellAt(x, y); cell.Width > 0 {
				if cell.Style != pen {
					row, pen = appendPen(row, cell.Style), cell.Style
				}
				row = append(row, cell.Content...)
			}
		}
		if !pen.IsZero() {
			row = appendPen(row, uv.Style{})
		}
		rows[y] = string(row)
	}
	return rows
}

// appendRows draws rendered rows on a clear screen.
func appendRows(to []byte, rows []string) []byte {
	to = appendPen(to, uv.Style{})
	for y, row := range rows {
		if row != "" {
			to = append(appendMove(to, uv.Pos(0, y)), row...)
		}
	}
	return to
}

// truncate cuts a rendered row to a width.
func truncate(row string, cols int) string {
	inPen := false
	for i, r := range row {
		if inPen || r == '\x1b' {
			inPen = r != 'm'
		} else if cols -= runeWidth(r); cols < 0 {
			return string(appendPen([]byte(row[:i]), uv.Style{}))
		}
	}
	return row
}

func (g *grid) text() string {
	rows := make([]string, g.size.Rows)
	var row []byte
	for y := range rows {
		row = row[:0]
		for x := range g.size.Cols {
			row = append(row, g.emulator.CellAt(x, y).Content...)
		}
		rows[y] = strings.TrimRight(string(row), " ")
	}
	return strings.TrimRight(strings.Join(rows, "\n"), "\n")
}
