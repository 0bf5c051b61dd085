package proctree

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/reins/reins/services/cgroups"
)

// victims makes commands the kernel's first choice when memory runs out. This
// process takes their score while it forks, for them to inherit: set on the
// child afterwards, it would miss what that had forked meanwhile.
type victims struct {
	mu      sync.Mutex
	forking int
	// score is -1 where it can't be changed. An os.File would cost each keeper a poller.
	score int
	own   []byte
}

const victimScore = "1000"

var commandVictims = sync.OnceValue(func() *victims {
	score, _ := syscall.Open("/proc/self/oom_score_adj", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	own := make([]byte, 16)
	size, err := syscall.Read(score, own)
	if err != nil {
		return &victims{score: -1}
	}
	return &victims{score: score, own: own[:size]}
})

// spawnVictim is spawn for a command.
func spawnVictim(spec Spec, fds []uintptr, sys syscall.SysProcAttr) (int, error) {
	v := commandVictims()
	step := func(by, edge int, score []byte) {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.forking += by; v.forking == edge && v.score >= 0 {
			_, _ = syscall.Write(v.score, score) // It is only a preference.
		}
	}
	step(1, 1, []byte(victimScore))
	defer step(-1, 0, v.own)
	return spawn(spec, fds, sys)
}

// oomCounter is the narrowest count of kills that covers this process's commands, or -1.
var oomCounter = sync.OnceValue(func() int {
	v1, _ := cgroups.Own(cgroups.Memory)
	v2, _ := cgroups.Own(cgroups.Unified)
	for _, place := range [][2]string{
		{v1, "memory.oom_control"}, {v2, "memory.events"},
		{path.Join(cgroups.Mount, cgroups.Memory), "memory.oom_control"}, {cgroups.Mount, "memory.events"}, {"/proc", "vmstat"},
	} {
		if place[0] == "" {
			continue
		} else if fd, err := syscall.Open(path.Join(place[0], place[1]), syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err == nil {
			return fd
		}
	}
	return -1
})

// oomKills counts the processes that the kernel has killed for memory.
func oomKills() uint64 {
	// A cgroup's file takes one small read, and only vmstat more.
	for text := make([]byte, 0, 256); ; text = slices.Grow(text, 4<<10) {
		size, _ := syscall.Pread(oomCounter(), text[len(text):cap(text)], int64(len(text)))
		if size <= 0 {
			return 0
		}
		text = text[:len(text)+size]
		_, rest, _ := bytes.Cut(text, []byte("\noom_kill "))
		if digits, _, whole := bytes.Cut(rest, []byte("\n")); whole {
			count, _ := strconv.ParseUint(string(digits), 10, 64)
			return count
		}
	}
}
