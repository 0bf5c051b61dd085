package proctree

import "golang.org/x/sys/unix"

const stateZombie = 5 // SZOMB in sys/proc.h

func processTable() []member {
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]member, 0, len(procs))
	for i := range procs {
		p := &procs[i].Proc
		session, err := unix.Getsid(int(p.P_pid))
		if err != nil || p.P_pid == 0 {
			continue
		}
		table = append(table, member{
			Process: Process{Pid: int(p.P_pid), Name: unix.ByteSliceToString(p.P_comm[:])},
			parent:  int(procs[i].Eproc.Ppid),
			session: session,
			started: uint64(p.P_starttime.Nano()),
			zombie:  p.P_stat == stateZombie,
		})
	}
	return table
}
