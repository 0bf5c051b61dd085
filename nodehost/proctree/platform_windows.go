package proctree

import (
	"errors"
	"fmt"

	"golang.org/x/sys/windows"
)

// Windows has no signals. A process is ended at once, with an exit code from
// the range left to applications that says which signal was asked for.
const (
	exitTerminated = 0xE052_000F
	exitKilled     = 0xE052_0009
)

func newBackend(Options) (backend, string, error) {
	// A process that was started detached ignores Ctrl-C, and so would commands in a terminal.
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetConsoleCtrlHandler").Call(0, 0)
	return jobBackend{}, "job-object", nil
}

func checkSignal(name string) error {
	if name != sigTerm && name != sigKill {
		return fmt.Errorf("%s can't be sent on Windows: use SIGTERM or SIGKILL, or send the keys C-c to a command with pty", name)
	}
	return nil
}

// signal ends the process, since only signals that do so pass checkSignal.
func (m member) signal(...string) error {
	process, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(m.Pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil // it has gone
	} else if err != nil {
		return err
	}
	defer closeHandle(process)
	if startTime(process) != m.started {
		return nil
	}
	if err := windows.TerminateProcess(process, exitTerminated); err != nil && !isEnding(process) {
		return err
	}
	return nil
}

func isEnding(process windows.Handle) bool {
	var code uint32
	return windows.GetExitCodeProcess(process, &code) == nil && code != uint32(windows.STATUS_PENDING)
}

// awaitStatus waits for a process to end. Codes are signed, as PowerShell shows them.
func awaitStatus(process windows.Handle) Status {
	var code uint32
	if _, err := windows.WaitForSingleObject(process, windows.INFINITE); err != nil || windows.GetExitCodeProcess(process, &code) != nil {
		return unknownStatus
	}
	switch code {
	case exitTerminated:
		return Status{Code: -1, Signal: sigTerm}
	case exitKilled:
		return Status{Code: -1, Signal: sigKill}
	}
	return Status{Code: int(int32(code))}
}

func closeHandle(handle windows.Handle) { _ = windows.CloseHandle(handle) }
