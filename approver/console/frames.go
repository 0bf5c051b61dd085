package console

import (
	"fmt"
	"image/color"
	"slices"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/screen"
)

// frame is what has changed on a terminal. With a size, it is the whole screen.
type frame struct {
	// At counts milliseconds from the start of a recording.
	At     int64          `json:"at"`
	Cols   int            `json:"cols,omitempty"`
	Height int            `json:"height,omitempty"`
	Rows   map[int][]span `json:"rows"`
}

type span struct {
	Text       string   `json:"text"`
	Color      string   `json:"color,omitempty"`
	Background string   `json:"background,omitempty"`
	Looks      []string `json:"looks,omitempty"`
}

// camera takes frames of an emulated terminal.
type camera struct {
	*screen.Display
	// size and rows are as of the last frame.
	size screen.Size
	rows [][]screen.Span
}

func newCamera() *camera { return &camera{Display: screen.New(screen.Size{Cols: 1, Rows: 1}, false)} }

// resize takes a host's word only within what the emulator allows.
func (c *camera) resize(size *pb.TerminalSize) {
	c.Resize(screen.Size{Cols: min(max(int(size.GetCols()), 1), 1000), Rows: min(max(int(size.GetRows()), 1), 500)})
}

// take returns the next frame, and about how many bytes it has.
func (c *camera) take(at int64) (next frame, weight int) {
	next = frame{At: at, Rows: map[int][]span{}}
	if size := c.Size(); size != c.size {
		c.size, c.rows, next.Cols, next.Height = size, make([][]screen.Span, size.Rows), size.Cols, size.Rows
	}
	for y, row := range c.Spans() {
		if slices.Equal(row, c.rows[y]) {
			continue
		}
		c.rows[y], next.Rows[y] = row, each(row, spanOf)
		for _, span := range row {
			weight += len(span.Text) + 40
		}
	}
	return next, weight
}

// These agree with .screen in web/views.css.
const (
	plainColor      = "#e4e4e7"
	plainBackground = "#141417"
)

// palette has the sixteen named colours, chosen to be readable on plainBackground.
var palette = [16]string{
	"#2a2a30", "#f2706b", "#5fc98a", "#e3b75a", "#6f9bff", "#c98df0", "#56c2cf", "#d4d4d8",
	"#85858f", "#ff9b94", "#8be3ad", "#f5d58a", "#9dbaff", "#e0b3fa", "#8adde6", "#ffffff",
}

func cssColor(c color.Color, plain string) string {
	switch c := c.(type) {
	case nil:
		return plain
	case ansi.BasicColor:
		return palette[c%16]
	case ansi.IndexedColor:
		if c < 16 {
			return palette[c]
		}
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

// spanOf ignores concealing: an onlooker should see all.
func spanOf(cells screen.Span) span {
	style := cells.Style
	shown := span{Text: cells.Text, Color: cssColor(style.Fg, ""), Background: cssColor(style.Bg, "")}
	if style.Attrs&uv.AttrReverse != 0 {
		shown.Color, shown.Background = cssColor(style.Bg, plainBackground), cssColor(style.Fg, plainColor)
	}
	look := func(name string, applies bool) {
		if applies {
			shown.Looks = append(shown.Looks, name)
		}
	}
	look("bold", style.Attrs&uv.AttrBold != 0)
	look("faint", style.Attrs&uv.AttrFaint != 0)
	look("italic", style.Attrs&uv.AttrItalic != 0)
	look("underline", style.Underline != uv.UnderlineNone)
	look("wide", cells.Wide)
	look("cursor", cells.Cursor)
	return shown
}
