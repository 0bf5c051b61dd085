//go:build unix

package seats

import (
	"math"
	"syscall"
)

// descriptors returns the process's limit, which Go has raised as far as it may.
func descriptors() int {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32))
}
