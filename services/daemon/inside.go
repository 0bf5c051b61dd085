package daemon

import (
	"bytes"
	"os"

	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/procstat"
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
	for pid := os.Getppid(); pid > 1; {
		if pid == host.Pid {
			return s.Running(dir)
		}
		stat, _ := procstat.Read(pid)
		pid = stat.Parent
	}
	return false
}
