package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// Boot names this run of a Linux kernel, and is empty elsewhere.
func Boot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// birth names the boot and the moment at which a Linux process began. It is empty for one that has ended.
func birth(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name before these fields may hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, startTime = 0, 19
	if len(fields) <= startTime || fields[state] == "Z" || fields[state] == "X" {
		return ""
	}
	return Boot() + "/" + fields[startTime]
}
