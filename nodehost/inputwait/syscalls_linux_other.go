//go:build linux && !amd64

package inputwait

// Newer architectures lack these calls. No call has these numbers.
const (
	sysSelect = -2 - iota
	sysPoll
	sysEpollWait
)
