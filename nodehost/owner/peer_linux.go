package owner

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/environ"
)

func peerOf(fd int) (uid, pid int, err error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(peer.Uid), int(peer.Pid), nil
}

func parentOf(pid int) (int, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name in brackets may hold anything; state and parent follow it.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) < 2 {
		return 0, errUnknown
	}
	return strconv.Atoi(string(fields[1]))
}

// marked reports whether a process is in a host's cgroup, where orphans stay too, or has a command's environment.
func marked(pid int, cgroup string) bool {
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return cgroup != "" && bytes.Contains(cgroups, []byte("/"+cgroup+"/")) || bytes.Contains(append([]byte{0}, env...), []byte("\x00"+environ.RunIDVariable+"="))
}
