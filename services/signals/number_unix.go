//go:build unix

package signals

import "golang.org/x/sys/unix"

// Number returns a signal's number on this machine, or 0.
func Number(name string) int { return int(unix.SignalNum(name)) }
