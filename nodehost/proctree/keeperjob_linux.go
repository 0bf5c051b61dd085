package proctree

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// runKeeper is a keeper's job: as a subreaper it runs one command at a time,
// so its descendants are exactly that command's tree. When the host hangs up
// it ends them, and returns 0 if none is left.
func runKeeper() int {
	if becomeSubreaper() != nil || dispose(unix.SIGCHLD, byDefault) != nil {
		return 1
	}
	var spawning sync.Mutex
	go keepTrees(&spawning) // ends with the process
	awaitHangUp()
	spawning.Lock() // for good
	ender{
		group: listedGroup(func() []member { return descendants(os.Getpid()) }),
		gone:  polled(childless),
	}.end(sigTerm)
	if !childless() {
		return 1
	}
	return 0
}

// keepTrees makes only blocking calls, so a command costs no goroutine handoff.
func keepTrees(spawning *sync.Mutex) {
	defer func() { _ = unix.Shutdown(helperSocket, unix.SHUT_RD) }() // as good as a hang-up
	for {
		body, fds, err := receiveFrame()
		if err != nil || len(fds) != 3 {
			return
		}
		spawning.Lock()
		pid, err := spawnVictim(decodeSpec(body), []uintptr{uintptr(fds[0]), uintptr(fds[1]), uintptr(fds[2])}, syscall.SysProcAttr{})
		spawning.Unlock()
		for _, fd := range fds {
			closeFD(fd)
		}
		spawnReport(pid, err).send(helperSocket)
		if err == nil {
			reapTree(pid)
		}
	}
}

func reapTree(first int) {
	var status unix.WaitStatus
	for {
		pid, ws, err := reap(-1, unix.WALL)
		if err != nil {
			break
		}
		if pid != first {
			continue
		}
		status, first = ws, 0
		for pid > 0 { // zombies do not count as left running
			pid, _, err = reap(-1, unix.WALL|unix.WNOHANG)
		}
		if err != nil {
			break
		}
		report{reportExited, uint32(status)}.send(helperSocket)
	}
	report{reportGone, uint32(status)}.send(helperSocket)
}

// childless is exact, which no walk of /proc can be.
func childless() bool {
	var info unix.Siginfo
	return errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}
