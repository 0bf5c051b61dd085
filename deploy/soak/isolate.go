//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageVariable tells the program's three processes apart: outside the namespaces, their first one, and the soak.
const stageVariable = "REINS_SOAK_STAGE"

// diskSizes are those of the small disks. The gateway's has room for the records of a full run.
var diskSizes = map[string]string{"gateway": "1g", "node-a": "64m", "node-b": "64m"}

func diskPath(name string) string { return filepath.Join(os.TempDir(), "disk-"+name) }

var errNoNamespaces = errors.New("needs to make process, mount and network namespaces")

// isolate runs this program again with a process table, mounts and a network of its own. So it can
// signal nothing else, has all ports to itself, and leaves no process or mount however it ends.
func isolate(ctx context.Context, output io.Writer, env []string, args ...string) error {
	dir, err := os.MkdirTemp("", "soak-")
	if err == nil {
		err = os.Chmod(dir, 0o755) // PostgreSQL may run as another user.
	}
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Env = append(append(os.Environ(), env...), stageVariable+"=init", "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET}
	if user, group := os.Geteuid(), os.Getegid(); user != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	cmd.SysProcAttr = attributes
	// Its end of this pipe tells the first process when this one has died.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err = cmd.Start(); err == nil {
		err = cmd.Wait()
	}
	switch {
	case cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == exitNoNamespaces:
		return errors.Join(fmt.Errorf("%w: %w", errNoNamespaces, err), os.RemoveAll(dir))
	case err != nil:
		return fmt.Errorf("%w: the logs and marks are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

const exitNoNamespaces = 77

// enterIsolation reports whether this process is the one that isolate was asked for. In the namespaces' first process it does not return.
func enterIsolation() bool {
	if os.Getenv(stageVariable) == "init" && os.Getpid() == 1 {
		code, err := serveAsInit()
		if err != nil {
			fmt.Fprintln(os.Stderr, "soak:", err)
			code = exitNoNamespaces
		}
		os.Exit(code)
	}
	return os.Getenv(stageVariable) == "soak" && os.Getppid() == 1
}

// serveAsInit furnishes the namespaces, and reaps orphans until the soak has ended.
func serveAsInit() (code int, err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return 0, err
	}
	err = errors.Join(unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""), raiseLoopback())
	for name, size := range diskSizes {
		err = errors.Join(err, os.Mkdir(diskPath(name), 0o700), unix.Mount("tmpfs", diskPath(name), "tmpfs", 0, "mode=700,size="+size))
	}
	// Capabilities belong to a thread, and bubblewrap refuses an ordinary user who has any.
	runtime.LockOSThread()
	if err = errors.Join(err, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return 0, err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), stageVariable+"=soak"), os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	asked, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(asked, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	for {
		var status unix.WaitStatus
		if pid, _ := unix.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid {
			return status.ExitStatus(), nil
		}
	}
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
