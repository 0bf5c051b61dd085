package screen

import uv "github.com/charmbracelet/ultraviolet"

// Span is adjacent cells that look alike.
type Span struct {
	Text  string
	Style uv.Style
	// Wide marks one character that takes two cells, and Cursor the one that the cursor is on.
	Wide, Cursor bool
}

// Spans returns each row without its trailing blanks, for one who draws the screen with no terminal.
func (d *Display) Spans() [][]Span {
	d.catchUp()
	rows, cursor := make([][]Span, d.size.Rows), d.grid.cursor()
	for y := range rows {
		hasCursor := func(x int) bool { return cursor == uv.Pos(x, y) && d.modes.has(cursorVisible) }
		end := d.size.Cols
		for end > 0 && *d.grid.emulator.CellAt(end-1, y) == uv.EmptyCell && !hasCursor(end-1) {
			end--
		}
		var open Span
		var text []byte
		closeSpan := func() {
			if open.Text = string(text); len(text) > 0 {
				rows[y] = append(rows[y], open)
			}
		}
		for x := range end {
			cell := d.grid.emulator.CellAt(x, y)
			if cell.Width == 0 {
				continue
			}
			if next := (Span{Style: cell.Style, Wide: cell.Width > 1, Cursor: hasCursor(x)}); next != open || next.Wide {
				closeSpan()
				open, text = next, text[:0]
			}
			text = append(text, cell.Content...)
		}
		closeSpan()
	}
	return rows
}
