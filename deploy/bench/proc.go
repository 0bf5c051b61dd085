package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
	// clockTick is the unit of CPU time in /proc, whatever the kernel's own rate.
	clockTick = 10 * time.Millisecond
)

// errNoProc may come with the rows that could be measured without it.
var errNoProc = errors.New("memory and CPU are measured only on Linux")

// process is what one of our processes uses. Sizes are in bytes.
type process struct {
	name                 string
	rss, peak, anonymous float64
	cpu                  time.Duration
}

func total(processes []process) process {
	sum := process{name: "total"}
	for _, p := range processes {
		sum.rss += p.rss
		sum.peak += p.peak
		sum.anonymous += p.anonymous
		sum.cpu += p.cpu
	}
	return sum
}

// processes returns the services and the helpers below them, but not the commands.
func (r *rig) processes() ([]process, error) {
	if runtime.GOOS != "linux" {
		return nil, errNoProc
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return nil, err
	}
	ours, children := map[int]process{}, map[int][]int{}
	for _, folder := range folders {
		if p, status, ok := readProcess(folder); ok {
			pid, parent := number(status, "Pid"), number(status, "PPid")
			ours[pid], children[parent] = p, append(children[parent], pid)
		}
	}
	var found []process
	for queue := []int{r.status.Gateway.Pid, r.status.Host.Pid, r.status.Approver.Pid}; len(queue) > 0; queue = queue[1:] {
		p, ok := ours[queue[0]]
		if !ok {
			return nil, fmt.Errorf("the service with pid %d has gone", queue[0])
		}
		found, queue = append(found, p), append(queue, children[queue[0]]...)
	}
	return found, nil
}

// readProcess passes over a process that is not of Reins, or has just ended.
func readProcess(folder string) (p process, status string, ok bool) {
	// Helpers share the host's program, and differ only in argv[0].
	program, _, _ := strings.Cut(readProc(folder+"/cmdline"), "\x00")
	if p.name = filepath.Base(program); !strings.HasPrefix(p.name, "reins") {
		return p, "", false
	}
	status, stat := readProc(folder+"/status"), readProc(folder+"/stat")
	// The name before these fields may hold spaces and brackets.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	const userTime, systemTime = 11, 12
	if len(fields) <= systemTime {
		return p, "", false
	}
	for _, field := range fields[userTime : systemTime+1] {
		ticks, _ := strconv.Atoi(field)
		p.cpu += time.Duration(ticks) * clockTick
	}
	size := func(key string) float64 { return float64(number(status, key)) * kibibyte }
	p.rss, p.peak, p.anonymous = size("VmRSS"), size("VmHWM"), size("RssAnon")
	return p, status, true
}

// readProc returns "" for a file that is not there.
func readProc(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// value returns what follows the key in lines of "key: value".
func value(text, key string) string {
	for line := range strings.Lines(text) {
		if name, rest, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

func number(text, key string) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(value(text, key), " kB"))
	return n
}
