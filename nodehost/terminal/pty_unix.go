//go:build unix

package terminal

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// device is a kernel pty.
type device struct {
	// typing guards line, which is at least the length of the unfinished line of input.
	typing sync.Mutex
	line   int
}

// Console is zero: only Windows has such a handle.
func (t *Terminal) Console() uintptr { return 0 }

// HangUp is called when the programs have gone. It reports whether more output may follow, which here it can't.
func (t *Terminal) HangUp() (more bool) { return false }

func (t *Terminal) open(size Size) (slave *os.File, err error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	defer blocking.Close()
	if t.master, err = pollable(blocking); err == nil {
		err = errors.Join(t.setSize(size), control(slave, prepareSlave))
	}
	if err != nil {
		_, _ = t.master.Close(), slave.Close()
		return nil, fmt.Errorf("setting up a terminal: %w", err)
	}
	return slave, nil
}

// pollable returns a copy of a file that the poller serves. The library's own
// master blocks through Close and deadlines.
func pollable(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

func prepareSlave(fd int) error {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return errors.Join(unix.IoctlSetTermios(fd, setTermios, settings), unix.SetNonblock(fd, false))
}

func (t *Terminal) setSize(size Size) error {
	return control(t.master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Cols)})
	})
}

func readDiscipline(master *os.File) (d discipline, err error) {
	err = control(master, func(fd int) error {
		settings, err := unix.IoctlGetTermios(fd, getTermios)
		if err != nil {
			return err
		}
		keys := settings.Cc
		d = discipline{
			canonical: settings.Lflag&unix.ICANON != 0,
			eof:       keys[unix.VEOF],
			ending:    []byte{'\n', keys[unix.VEOF], keys[unix.VEOL], keys[unix.VEOL2], keys[unix.VKILL]},
			editing: []byte{'\r', keys[unix.VERASE], keys[unix.VWERASE], keys[unix.VLNEXT],
				keys[unix.VREPRINT], keys[unix.VSTART], keys[unix.VSTOP]},
			disabled: disabledKey,
		}
		if settings.Iflag&(unix.ICRNL|unix.IGNCR) == unix.ICRNL {
			d.ending = append(d.ending, '\r')
		}
		if settings.Lflag&unix.ISIG != 0 {
			d.ending = append(d.ending, keys[unix.VINTR], keys[unix.VQUIT], keys[unix.VSUSP])
		}
		return nil
	})
	return d, err
}

// control lends a file's descriptor without making it blocking, as Fd would.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return os.ErrClosed
	}
	return err
}
