package terminal

import "golang.org/x/sys/unix"

const (
	getTermios  = unix.TIOCGETA
	setTermios  = unix.TIOCSETA
	disabledKey = 0xff
	// maxLine is a little under the kernel's limit on a canonical line.
	maxLine = 1000
)
