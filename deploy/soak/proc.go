//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// process is a row of the process table, which has only what the soak has started.
type process struct {
	pid int
	// words are its arguments, split at spaces too.
	words []string
}

// processTable leaves out the processes that have ended.
func processTable() (table []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if words := strings.Fields(strings.ReplaceAll(readProc(pid, "cmdline"), "\x00", " ")); len(words) > 0 {
				table = append(table, process{pid, words})
			}
		}
	}
	return table
}

func processesWith(wanted func(word string) bool) []process {
	return slices.DeleteFunc(processTable(), func(p process) bool { return !slices.ContainsFunc(p.words, wanted) })
}

// processesOf finds the script, a shell around it and the sleepers that it starts, for the ids that are wanted.
func processesOf(wanted func(id string) bool) []process {
	return slices.DeleteFunc(processesWith(wanted), func(p process) bool {
		// Its arguments may be the ids of others.
		return p.words[0] == "seq"
	})
}

// readProc returns "" for a process that has gone.
func readProc(pid int, file string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return string(data)
}

// figure returns the number that follows a name at the start of a line, or -1.
func figure(text, name string) int {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			value, _ := strconv.ParseFloat(fields[1], 64)
			return int(value)
		}
	}
	return -1
}
