package proctree

import (
	"cmp"
	"slices"
)

// Process names a member of a tree.
type Process struct {
	Pid  int
	Name string // as the kernel keeps it: short, and not always valid UTF-8
}

// A member is a process as seen at one moment.
type member struct {
	Process
	parent  int
	session int    //nolint:unused // Windows has none.
	started uint64 // in the system's own unit
	zombie  bool
}

// An identity tells a process from a later one with the same pid.
type identity struct {
	pid     int
	started uint64
}

func (m member) identity() identity { return identity{m.Pid, m.started} }

// living drops zombies and puts parents first. Signalled in that order, a
// shell cannot see its child die and go on to its next command.
func living(members []member) []member {
	members = slices.DeleteFunc(members, func(m member) bool { return m.zombie })
	parent := make(map[int]int, len(members))
	for _, m := range members {
		parent[m.Pid] = m.parent
	}
	depth := make(map[int]int, len(members))
	for _, m := range members {
		// A listing is not atomic, so a reused pid could close a loop.
		for p, ok := parent[m.Pid]; ok && depth[m.Pid] < len(members); p, ok = parent[p] {
			depth[m.Pid]++
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(depth[a.Pid], depth[b.Pid]), cmp.Compare(a.started, b.started), cmp.Compare(a.Pid, b.Pid))
	})
	return members
}

func processes(members []member) []Process {
	var list []Process
	for _, m := range members {
		list = append(list, m.Process)
	}
	return list
}
