//go:build unix

package proctree

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func checkSignal(name string) error {
	if unix.SignalNum(name) == 0 {
		return fmt.Errorf("unknown signal %q", name)
	}
	return nil
}

// sendSignals sends each in turn. A process that has gone is no error.
func sendSignals(names []string, send func(syscall.Signal) error) error {
	for _, name := range names {
		if err := send(unix.SignalNum(name)); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

func statusOf(ws unix.WaitStatus) Status {
	if !ws.Signaled() {
		return Status{Code: ws.ExitStatus()}
	}
	name := unix.SignalName(ws.Signal())
	if name == "" {
		name = "SIG" + strconv.Itoa(int(ws.Signal()))
	}
	return Status{Code: -1, Signal: name}
}

var unheard = make(chan os.Signal, 1)

// shrugOff catches signals and drops them. Unlike ignoring, that does not
// pass through exec.
func shrugOff(signals ...os.Signal) { signal.Notify(unheard, signals...) }
