package terminal

import "golang.org/x/sys/unix"

const (
	getTermios  = unix.TCGETS
	setTermios  = unix.TCSETS
	disabledKey = 0
	// maxLine is a little under the kernel's limit on a canonical line.
	maxLine = 4000
)
