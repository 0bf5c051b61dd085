// Package terminal is a pseudo-terminal together with the screen that a person
// would see on it. It knows nothing about processes, runs or logs.
//
// Output passes four stages. The scanner cuts it into bounded tokens. The
// display keeps modes and pen, answers queries, and reduces the rest to a few
// safe drawing commands. The backlog holds those, less what can't be seen any
// more. The grid runs them on the emulator, which is slow and large, and so
// exists only while somebody is looking.
package terminal

import (
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// idleAfter is how long the emulator outlives its last use.
const idleAfter = time.Second

// Size is in cells. Callers keep it within 1..1000 by 1..500.
type Size struct{ Cols, Rows int }

// Modes are the program's choices that change what keys and pastes send.
type Modes struct{ ApplicationCursor, ApplicationKeypad, BracketedPaste bool }

// Screen is what the terminal shows at one moment.
type Screen struct {
	Size
	// Text is the rows joined by "\n", without trailing blanks or trailing empty rows.
	Text string
	// CursorRow and CursorCol count from 0.
	CursorRow, CursorCol int
	Alternate            bool
	// Repaint brings a real terminal of this size to the same state. It may end
	// inside a sequence, which the output from Fed on completes. Don't change it.
	Repaint []byte
	// Fed counts the bytes of output behind this screen.
	Fed int64
}

// Terminal is safe for concurrent use.
type Terminal struct {
	master *os.File
	device device
	answer func([]byte)
	// modes copies the display's, so that typing never waits for the emulator.
	modes atomic.Uint32

	mu sync.Mutex
	// display is nil after Close, which sets last.
	display *display
	last    Screen
	idle    *time.Timer
}

// Open makes a terminal. The caller closes slave, which is nil on Windows.
//
// Feed passes answer the replies to the program's queries. It must not block and
// may keep the slice. It must drop replies when many are unread, since a program
// can ask without end. With a nil answer, replying is left to a real terminal.
func Open(size Size, answer func([]byte)) (t *Terminal, slave *os.File, err error) {
	t = newTerminal(size, answer)
	if slave, err = t.open(size); err != nil {
		return nil, nil, err
	}
	return t, slave, nil
}

func newTerminal(size Size, answer func([]byte)) *Terminal {
	return &Terminal{answer: answer, display: newDisplay(size, answer != nil)}
}

// Master has the output. On Unix it is non-blocking, so deadlines and Close interrupt it. Its reader may close it.
func (t *Terminal) Master() *os.File { return t.master }

// Feed takes every byte read from Master, in order. It does not keep the slice.
func (t *Terminal) Feed(output []byte) {
	var replies []byte
	t.with(func(d *display) {
		replies = d.feed(output)
		t.modes.Store(uint32(d.modes))
	})
	if len(replies) > 0 {
		t.answer(replies)
	}
}

// Resize changes the screen and tells the program. Lines are cut, not wrapped again.
func (t *Terminal) Resize(size Size) error {
	err := os.ErrClosed
	t.with(func(d *display) {
		if err = t.setSize(size); err == nil {
			d.resize(size)
		}
	})
	return err
}

// Modes returns the modes as of the last Feed.
func (t *Terminal) Modes() Modes {
	m := modeSet(t.modes.Load())
	return Modes{m.has(cursorKeys), m.has(keypad), m.has(bracketedPaste)}
}

// Screen returns the present screen, or after Close the last one.
func (t *Terminal) Screen() (screen Screen) {
	if t.with(func(d *display) { screen = d.screen() }) {
		return screen
	}
	return t.last
}

// Close closes Master, frees the emulator and returns the last screen.
func (t *Terminal) Close() Screen {
	_ = t.master.Close()
	t.HangUp()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.display != nil {
		t.last, t.display = t.display.screen(), nil
	}
	if t.idle != nil {
		t.idle.Stop()
	}
	return t.last
}

// with runs use under the lock, unless the terminal is closed.
func (t *Terminal) with(use func(*display)) (open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.display == nil {
		return false
	}
	use(t.display)
	switch {
	case !t.display.grid.awake():
	case t.idle == nil:
		t.idle = time.AfterFunc(idleAfter, func() { t.with((*display).sleep) })
	default:
		t.idle.Reset(idleAfter)
	}
	return true
}

// Size returns the terminal's size, without waking the emulator.
func (t *Terminal) Size() Size {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.display == nil {
		return t.last.Size
	}
	return t.display.size
}
