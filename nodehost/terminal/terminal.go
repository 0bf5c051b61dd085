// Package terminal is a pseudo-terminal together with the screen that a person
// would see on it. It knows nothing about processes, runs or logs.
package terminal

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/services/screen"
)

// idleAfter is how long the emulator outlives its last use.
const idleAfter = time.Second

// Size is in cells.
type Size = screen.Size

// Screen is what the terminal shows at one moment.
type Screen = screen.Screen

// Terminal is safe for concurrent use.
type Terminal struct {
	master *os.File
	device device
	answer func([]byte)
	// modes copies the display's, so that typing never waits for the emulator.
	modes atomic.Value

	mu sync.Mutex
	// display is nil after Close, which sets last.
	display *screen.Display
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
	return &Terminal{answer: answer, display: screen.New(size, answer != nil)}
}

// Master has the output. On Unix it is non-blocking, so deadlines and Close interrupt it. Its reader may close it.
func (t *Terminal) Master() *os.File { return t.master }

// Feed takes every byte read from Master, in order. It does not keep the slice.
func (t *Terminal) Feed(output []byte) {
	var replies []byte
	t.with(func(d *screen.Display) {
		replies = d.Feed(output)
		t.modes.Store(d.Modes())
	})
	if len(replies) > 0 {
		t.answer(replies)
	}
}

// Resize changes the screen and tells the program. Lines are cut, not wrapped again.
func (t *Terminal) Resize(size Size) error {
	err := os.ErrClosed
	t.with(func(d *screen.Display) {
		if err = t.setSize(size); err == nil {
			d.Resize(size)
		}
	})
	return err
}

// Modes returns the modes as of the last Feed.
func (t *Terminal) Modes() screen.Modes {
	modes, _ := t.modes.Load().(screen.Modes)
	return modes
}

// Screen returns the present screen, or after Close the last one.
func (t *Terminal) Screen() (now Screen) {
	if t.with(func(d *screen.Display) { now = d.Screen() }) {
		return now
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
		t.last, t.display = t.display.Screen(), nil
	}
	if t.idle != nil {
		t.idle.Stop()
	}
	return t.last
}

// with runs use under the lock, unless the terminal is closed.
func (t *Terminal) with(use func(*screen.Display)) (open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.display == nil {
		return false
	}
	use(t.display)
	switch {
	case !t.display.Awake():
	case t.idle == nil:
		t.idle = time.AfterFunc(idleAfter, func() { t.with((*screen.Display).Sleep) })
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
	return t.display.Size()
}
