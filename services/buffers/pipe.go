package buffers

import "os"

const (
	// usualPipe is what a pipe holds at first.
	usualPipe = 64 << 10
	// LargestPipe is the most that a pipe can hold.
	LargestPipe = 1 << 20
)

// FitPipe grows a pipe through which a full pipe's worth goes at once, so that its two ends wake
// each other less. It is not done for all, since a user's pipes share a quota. Other files stay as they are.
func FitPipe(file *os.File, size int) {
	if size < usualPipe {
		return
	} else if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(growPipe)
	}
}
