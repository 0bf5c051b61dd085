package owner

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/environ"
)

func peerOf(fd int) (uid, pid int, err error) {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, err = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return int(peer.Uid), pid, err
}

func parentOf(pid int) (int, error) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, err
	}
	return int(process.Eproc.Ppid), nil
}

// marked reports whether a process has a command's environment.
func marked(pid int, _ string) bool {
	start, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(start, []byte("\x00"+environ.RunIDVariable+"="))
}
