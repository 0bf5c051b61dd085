//go:build unix && !linux

package proctree

import (
	"os/signal"
	"syscall"
)

const descriptorDir = "/dev/fd"

func newBackend(Options) (backend, string, error) {
	if err := stopInheritance(); err != nil {
		return nil, "", err
	}
	return sessionBackend{}, "process-group", nil
}

// stopIgnoringSignals handles those that the Go runtime knows to be ignored.
func stopIgnoringSignals() error {
	for sig := syscall.Signal(1); sig < 32; sig++ {
		if signal.Ignored(sig) {
			shrugOff(sig)
		}
	}
	return nil
}

// unblockSignals would need cgo here.
func unblockSignals() (release func()) { return func() {} }

func (m member) signal(names ...string) error {
	return sendSignals(names, func(sig syscall.Signal) error { return syscall.Kill(m.Pid, sig) })
}
