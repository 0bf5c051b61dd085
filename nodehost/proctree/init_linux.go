package proctree

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInit is PID 1's job. It runs the program again as a child, forwards
// signals to it, reaps every orphan, and returns the child's exit code, or 128
// plus its signal. The program cannot reap for itself without stealing the
// statuses that its other parts wait for.
func runInit() int {
	// Commands may have the same user, and must stay out of this process's memory and files.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		fmt.Fprintf(os.Stderr, "%s: as PID 1, cannot shield itself: %v\n", os.Args[0], err)
		return 1
	}
	forward, deaths := make(chan os.Signal, 64), make(chan os.Signal, 1)
	signal.Notify(forward)
	signal.Notify(deaths, unix.SIGCHLD)

	child, err := spawnSelf()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: as PID 1, cannot run itself as a child: %v\n", os.Args[0], err)
		return 1
	}
	for {
		select {
		case sig := <-forward:
			// SIGURG is the Go runtime's own.
			if sig, ok := sig.(syscall.Signal); ok && sig != unix.SIGCHLD && sig != unix.SIGURG {
				_ = unix.Kill(child, sig) // not yet reaped, so still our child
			}
		case <-deaths:
			for pid, ws := range reapReady(0) {
				switch {
				case pid != child:
				case ws.Signaled():
					return 128 + int(ws.Signal())
				default:
					return ws.ExitStatus()
				}
			}
		}
	}
}

// spawnSelf gives the child its own process group, and the terminal if we have
// it, so that Ctrl-C arrives once and not also by forwarding.
func spawnSelf() (pid int, err error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	foreground, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	return syscall.ForkExec(path, os.Args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: err == nil && int(foreground) == unix.Getpgrp()},
	})
}
