//go:build unix && !linux && !darwin

package proctree

import (
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// processTable asks ps, since each of these systems has its own way to list processes.
func processTable() []member {
	out, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "comm=").Output()
	var table []member
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		ids := numbers(fields)
		if len(fields) < 4 || len(ids) < 2 || ids[0] == 0 {
			continue
		}
		if session, err := unix.Getsid(ids[0]); err == nil {
			table = append(table, member{
				Process: Process{Pid: ids[0], Name: strings.Join(fields[3:], " ")},
				parent:  ids[1],
				session: session,
				zombie:  fields[2][0] == 'Z',
			})
		}
	}
	return table
}
