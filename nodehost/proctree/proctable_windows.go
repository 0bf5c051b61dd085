package proctree

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

// inspectAll describes those of the processes that still exist.
func inspectAll(pids []uintptr) (members []member) {
	table, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer closeHandle(table)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(table, &entry); err == nil; err = windows.Process32Next(table, &entry) {
		if !slices.Contains(pids, uintptr(entry.ProcessID)) {
			continue
		}
		m := member{Process: Process{int(entry.ProcessID), windows.UTF16ToString(entry.ExeFile[:])}, parent: int(entry.ParentProcessID)}
		if process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, entry.ProcessID); err == nil {
			m.started, m.zombie = startTime(process), isEnding(process)
			closeHandle(process)
		}
		members = append(members, m)
	}
	return members
}

func startTime(process windows.Handle) uint64 {
	var created, unused windows.Filetime
	_ = windows.GetProcessTimes(process, &created, &unused, &unused, &unused)
	return uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
}
