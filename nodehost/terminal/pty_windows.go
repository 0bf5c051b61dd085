package terminal

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/windows"
)

// device is a pseudoconsole (ConPTY). Master is the pipe of its output.
type device struct {
	input *os.File

	// mu guards console, which is zero once it is closed.
	mu      sync.Mutex
	console windows.Handle
}

// open returns no slave: a program is attached to Console instead.
func (t *Terminal) open(size Size) (slave *os.File, err error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	output, theirOutput, err := os.Pipe()
	if err == nil {
		defer theirOutput.Close()
		err = windows.CreatePseudoConsole(coord(size), windows.Handle(theirInput.Fd()), windows.Handle(theirOutput.Fd()), 0, &t.device.console)
	}
	if err != nil {
		_, _ = input.Close(), output.Close()
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	t.master, t.device.input = output, input
	return nil, nil
}

func coord(s Size) windows.Coord { return windows.Coord{X: int16(s.Cols), Y: int16(s.Rows)} }

// Console returns the handle that a program is attached to as it is created.
func (t *Terminal) Console() uintptr {
	t.device.mu.Lock()
	defer t.device.mu.Unlock()
	return uintptr(t.device.console)
}

func (t *Terminal) setSize(size Size) error {
	t.device.mu.Lock()
	defer t.device.mu.Unlock()
	if t.device.console == 0 {
		return os.ErrClosed
	}
	if err := windows.ResizePseudoConsole(t.device.console, coord(size)); err != nil {
		return fmt.Errorf("resizing the pseudoconsole: %w", err)
	}
	return nil
}

// HangUp is called when the programs have gone, while Master is still being read or after
// it is closed. It reports whether more output may follow, up to Master's end: a
// pseudoconsole draws in its own time, and sends the last of it only as it closes.
func (t *Terminal) HangUp() (more bool) {
	t.device.mu.Lock()
	console := t.device.console
	t.device.console = 0
	t.device.mu.Unlock()
	if console != 0 {
		windows.ClosePseudoConsole(console)
		_ = t.device.input.Close()
	}
	return console != 0
}

// Write types input. It blocks while the console does not read, until HangUp.
func (t *Terminal) Write(input []byte) (written int, err error) { return t.device.input.Write(input) }

// SendEOF types Ctrl-Z and Enter, which at the start of a line end a console's input.
func (t *Terminal) SendEOF() error {
	_, err := t.Write([]byte("\x1a\r"))
	return err
}
