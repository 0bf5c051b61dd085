// Package procstat reads what Linux says of a process in /proc/PID/stat. On other systems it finds no process.
package procstat

import (
	"os"
	"strconv"
	"strings"
)

// Stat has the fields that Reins uses.
type Stat struct {
	Name string
	// Exited is also true while other threads outlive the main one.
	Exited                   bool
	Parent, Session, Threads int
	// Terminal is the device that controls it, or 0.
	Terminal uint32
	// Started is in clock ticks since the boot.
	Started uint64
}

// Read reports false if there is no such process, or it is hidden.
func Read(pid int) (Stat, bool) {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return Parse(string(text))
}

// Parse is Read, for the text of the file.
func Parse(text string) (Stat, bool) {
	const state, parent, session, terminal, threads, started = 0, 1, 3, 4, 17, 19
	// The name may itself hold spaces and parentheses.
	from, to := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) <= started {
		return Stat{}, false
	}
	number := func(field int) int64 {
		value, _ := strconv.ParseInt(fields[field], 10, 64)
		return value
	}
	return Stat{
		Name: text[from+1 : to], Exited: fields[state] == "Z" || fields[state] == "X",
		Parent: int(number(parent)), Session: int(number(session)), Threads: int(number(threads)),
		Terminal: uint32(number(terminal)), Started: uint64(number(started)),
	}, true
}
