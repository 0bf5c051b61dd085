package daemon

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/home"
)

// InsideRun reports whether this process is part of a command. On Linux that
// holds also after the command has cleared its environment or left its parent.
func InsideRun(dir home.Dir) bool {
	return os.Getenv(environ.RunIDVariable) != "" || Host.encloses(dir) || Node.encloses(dir)
}

func (s Service) encloses(dir home.Dir) bool {
	host := s.Info(dir)
	if host.Pid == 0 {
		return false
	}
	if cgroups, _ := os.ReadFile("/proc/self/cgroup"); host.Cgroup != "" {
		return bytes.Contains(cgroups, []byte("/"+host.Cgroup+"/"))
	}
	for pid := os.Getppid(); pid > 1; pid = parentOf(pid) {
		if pid == host.Pid {
			return s.Running(dir)
		}
	}
	return false
}

// parentOf returns 0 where there is no /proc.
func parentOf(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name in brackets may hold anything; state and parent follow it.
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
		parent, _ := strconv.Atoi(string(fields[1]))
		return parent
	}
	return 0
}
