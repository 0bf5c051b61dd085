package proctree

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inspect reports false if there is no such process.
func inspect(pid int) (member, bool) {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	stat := string(data)
	// The name may itself hold spaces and parentheses.
	from, to := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if from < 0 || to < from {
		return member{}, false
	}
	const state, parent, session, threads, started = 0, 1, 3, 17, 19
	fields := strings.Fields(stat[to+1:])
	if len(fields) <= started {
		return member{}, false
	}
	m := member{Pid: pid, Name: stat[from+1 : to]}
	m.parent, _ = strconv.Atoi(fields[parent])
	m.session, _ = strconv.Atoi(fields[session])
	m.started, _ = strconv.ParseUint(fields[started], 10, 64)
	// A process whose main thread alone has exited shows as a zombie too.
	count, _ := strconv.Atoi(fields[threads])
	m.zombie = (fields[state] == "Z" || fields[state] == "X") && count <= 1
	return m, true
}

func inspectAll(pids []int) []member {
	var members []member
	for _, pid := range pids {
		if m, ok := inspect(pid); ok {
			members = append(members, m)
		}
	}
	return members
}

// pidsIn reads a list of pids. A file that has gone lists none.
func pidsIn(path string) []int {
	data, _ := os.ReadFile(path)
	return numbers(strings.Fields(string(data)))
}

// exists reports whether m's pid still belongs to m.
func (m member) exists() bool {
	now, ok := inspect(m.Pid)
	return ok && now.started == m.started
}

// signal pins the process with a pidfd before checking who it is, so a reused
// pid is never hit. Without pidfds a short window remains.
func (m member) signal(names ...string) error {
	send := func(sig syscall.Signal) error { return unix.Kill(m.Pid, sig) }
	if fd, err := unix.PidfdOpen(m.Pid, 0); err == nil {
		defer closeFD(fd)
		send = func(sig syscall.Signal) error { return unix.PidfdSendSignal(fd, sig, nil, 0) }
	}
	if !m.exists() {
		return nil
	}
	return sendSignals(names, send)
}

// closeFD is for descriptors with no buffered writes, where close cannot lose anything.
func closeFD(fd int) { _ = unix.Close(fd) }

var lastScan struct {
	sync.Mutex
	began time.Time
	table []member
}

// processTable lists every process; the result is read-only. Callers that
// queue up share one scan, so ending many trees at once is not quadratic.
func processTable() []member {
	asked := time.Now()
	lastScan.Lock()
	defer lastScan.Unlock()
	if !lastScan.began.After(asked) {
		lastScan.began = time.Now()
		pids, _ := numbersIn("/proc")
		lastScan.table = inspectAll(pids)
	}
	return lastScan.table
}

var kernelListsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.R_OK) == nil
})

// childLister returns the cheapest way to list children, good for one walk.
func childLister() func(pid int) []member {
	if !kernelListsChildren() {
		return childrenIn(processTable())
	}
	return func(pid int) []member {
		threads, _ := numbersIn(fmt.Sprintf("/proc/%d/task", pid))
		var pids []int
		for _, thread := range threads {
			pids = append(pids, pidsIn(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))...)
		}
		return inspectAll(pids)
	}
}

// descendants lists the living processes below one.
func descendants(pid int) []member {
	childrenOf := childLister()
	return living(withDescendants(childrenOf(pid), childrenOf))
}
