package screen

import "slices"

// mode is the number of a DEC private mode, or minus that of an ANSI one.
type mode int

const (
	insertMode     mode = -4
	cursorKeys     mode = 1
	originMode     mode = 6
	autoWrap       mode = 7
	cursorVisible  mode = 25
	keypad         mode = 66
	bracketedPaste mode = 2004

	oldAlternate       mode = 47
	alternate          mode = 1047
	savedCursor        mode = 1048
	alternateAndCursor mode = 1049
)

// trackedModes are remembered for queries and repaints. The unnamed ones report the mouse and focus.
var trackedModes = []mode{insertMode, cursorKeys, originMode, autoWrap, cursorVisible, keypad, bracketedPaste,
	9, 1000, 1002, 1003, 1004, 1005, 1006, 1015}

// modeSet has a bit for each of trackedModes.
type modeSet uint32

func (m mode) bit() modeSet {
	if i := slices.Index(trackedModes, m); i >= 0 {
		return 1 << i
	}
	return 0
}

func (s modeSet) has(m mode) bool { return s&m.bit() != 0 }

func (s *modeSet) set(m mode, on bool) {
	if *s &^= m.bit(); on {
		*s |= m.bit()
	}
}

// switchFinal is the final byte of the sequence that turns a mode on or off.
func switchFinal(on bool) byte {
	if on {
		return 'h'
	}
	return 'l'
}
