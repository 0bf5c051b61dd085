package owner

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/procstat"
)

func peerOf(fd int) (uid, pid int, err error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(peer.Uid), int(peer.Pid), nil
}

func parentOf(pid int) (int, error) {
	stat, found := procstat.Read(pid)
	if !found {
		return 0, errUnknown
	}
	return stat.Parent, nil
}

// marked reports whether a process is in a host's cgroup, where orphans stay too, or has a command's environment.
func marked(pid int, cgroup string) bool {
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return cgroup != "" && bytes.Contains(cgroups, []byte("/"+cgroup+"/")) || bytes.Contains(append([]byte{0}, env...), []byte("\x00"+environ.RunIDVariable+"="))
}
