//go:build unix

package terminal

import "slices"

// discipline is how the kernel treats input at the moment.
type discipline struct {
	canonical bool
	eof       byte
	// After an ending key the line is empty; after an editing key it may be.
	ending, editing []byte
	// disabled stands in for a key that is turned off.
	disabled byte
}

func (d *discipline) among(keys []byte, key byte) bool {
	return key != d.disabled && slices.Contains(keys, key)
}

// next says how much of input to write now, after line bytes of an unfinished
// line, and how long the line is then. If full, the line must be handed over.
func (d *discipline) next(input []byte, line int) (size, newLine int, full bool) {
	// The program may change the mode while a long write waits.
	input = input[:min(len(input), maxLine)]
	if !d.canonical {
		return len(input), 0, false
	}
	for i, key := range input {
		if line++; d.among(d.ending, key) {
			line = 0
		} else if line >= maxLine && d.eof != d.disabled && !d.among(d.editing, key) {
			return i + 1, 0, true
		}
	}
	return len(input), line, false
}

// Write types input. It blocks while the program does not read, until Master is closed.
//
// In canonical mode the kernel drops the end of a long line. Such a line is handed
// over in parts with the EOF key, which on a line that isn't empty means just that.
func (t *Terminal) Write(input []byte) (written int, err error) {
	t.device.typing.Lock()
	defer t.device.typing.Unlock()
	for written < len(input) {
		d, err := readDiscipline(t.master)
		if err != nil {
			return written, err
		}
		size, line, full := d.next(input[written:], t.device.line)
		size, err = t.master.Write(input[written : written+size])
		written, t.device.line = written+size, line
		if err == nil && full {
			_, err = t.master.Write([]byte{d.eof})
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// SendEOF makes the program's read return nothing, after any unfinished line.
// A program in raw mode gets one Ctrl-D and decides what that means.
func (t *Terminal) SendEOF() error {
	t.device.typing.Lock()
	defer t.device.typing.Unlock()
	d, err := readDiscipline(t.master)
	if err != nil {
		return err
	}
	keys := []byte{d.eof}
	if d.eof == d.disabled {
		keys[0] = 'D' & 0x1f
	} else if d.canonical && t.device.line > 0 {
		keys = append(keys, d.eof)
	}
	t.device.line = 0
	_, err = t.master.Write(keys)
	return err
}
