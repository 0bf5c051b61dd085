//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOnResize(changed chan<- os.Signal) { signal.Notify(changed, syscall.SIGWINCH) }
