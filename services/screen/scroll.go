package screen

import "github.com/charmbracelet/x/ansi"

// lineFeed goes down a row. The emulator copies every cell to scroll, by one row
// or by many, so this scrolls at once for the line feeds in the commands ahead.
func (g *grid) lineFeed(ahead []byte) {
	g.atEdge = false
	if g.early == 0 && g.cursor().Y == g.region.bottom-1 && g.region.top < g.region.bottom {
		g.early = min(1+g.lineFeedsIn(ahead), g.region.bottom-g.region.top)
		g.send('S', g.early)
		g.send('A', g.early)
	}
	g.write([]byte{ansi.LF})
	if g.early > 0 {
		// A new row has the background that the pen has now.
		g.send('K', 2)
		g.early--
	}
}

// lineFeedsIn is at most the line feeds and wraps before the first command that
// reaches beyond the cursor's row. It looks only about a screenful ahead.
func (g *grid) lineFeedsIn(commands []byte) (count int) {
	for i := 0; i < min(len(commands), 2*g.size.Cols*g.size.Rows) && count < g.size.Rows; {
		size := 1
		switch commands[i] {
		case ansi.LF:
			count++
		case ansi.ESC:
			size = sequenceSize(commands[i:])
			if final := commands[i+size-1]; final != 'm' && final != 'K' {
				return count
			}
		default:
			size = max(printablePrefix(commands[i:]), 1)
			if g.wrap {
				count += (size - 1) / g.size.Cols
			}
		}
		i += size
	}
	return count
}
