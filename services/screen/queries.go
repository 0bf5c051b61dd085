package screen

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// maxReplies bounds the replies to one piece of output.
const maxReplies = 4 << 10

// answer replies to a query as xterm does. The emulator sees none, because it
// would write its own reply to a pipe that blocks.
func (d *Display) answer(command ansi.Cmd, what int) {
	if !d.listening() {
		return
	}
	switch {
	case command == 'c' && what == 0:
		d.reply("[?62;22c")
	case command == secondary|'c' && what == 0:
		d.reply("[>1;10;0c")
	case command == 'n' && what == 5:
		d.reply("[0n")
	case (command == 'n' || command == private|'n') && what == 6:
		d.catchUp()
		cursor := d.grid.cursor()
		format := "[%d;%dR"
		if command != 'n' {
			format = "[?%d;%dR"
		}
		d.reply(format, max(cursor.Y+1-d.rowOffset(), 1), cursor.X+1)
	case command == dollar|'p':
		d.reply("[%d;%d$y", what, d.setting(modeOf(command, what)))
	case command == private|dollar|'p':
		d.reply("[?%d;%d$y", what, d.setting(modeOf(command, what)))
	case command == 't' && (what == 18 || what == 19):
		d.reply("[%d;%d;%dt", what-10, d.size.Rows, d.size.Cols)
	}
}

func (d *Display) setting(m mode) ansi.ModeSetting {
	isPage := m == oldAlternate || m == alternate || m == alternateAndCursor
	switch {
	case d.modes.has(m), isPage && d.page == 1:
		return ansi.ModeSet
	case m.bit() != 0, isPage:
		return ansi.ModeReset
	}
	return ansi.ModeNotRecognized
}

// answerColors takes an operating system command and the byte that ended it.
// Text and cursor are always white on black.
func (d *Display) answerColors(command string, end byte) {
	if !d.listening() || !strings.HasSuffix(command, ";?") || end != ansi.BEL && end != ansi.ESC {
		return
	}
	terminator := "\x1b\\"
	if end == ansi.BEL {
		terminator = "\a"
	}
	var index ansi.IndexedColor
	switch command {
	case "10;?", "12;?":
		index = 15
	case "11;?":
	default:
		if _, err := fmt.Sscanf(command, "4;%d;?", &index); err != nil || command != fmt.Sprintf("4;%d;?", index) {
			return
		}
	}
	r, g, b, _ := index.RGBA()
	d.reply("]%srgb:%04x/%04x/%04x%s", strings.TrimSuffix(command, "?"), r, g, b, terminator)
}

func (d *Display) listening() bool { return d.answering && len(d.replies) < maxReplies }

func (d *Display) reply(format string, values ...any) {
	d.replies = fmt.Appendf(append(d.replies, ansi.ESC), format, values...)
}
