// Package inputwait tells whether a command is blocked until somebody types.
// It only looks: it never reads the input, or stops or signals a process.
package inputwait

import "os"

// Detect reports whether one of the processes now waits for input from stdin,
// which is our end: a terminal's master, or the writing end of a pipe.
//
// Where the system won't say what a process is doing, a terminal that reads
// lines without echo counts as waiting, since that is a password prompt.
func Detect(pids []int, stdin *os.File) (waiting bool) {
	if raw, err := stdin.SyscallConn(); err == nil && len(pids) > 0 {
		_ = raw.Control(func(fd uintptr) { waiting = detect(pids, int(fd)) })
	}
	return waiting
}
