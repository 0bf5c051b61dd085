//go:build unix

package proctree

import "slices"

// withDescendants returns roots and everything below them, each once.
func withDescendants(roots []member, childrenOf func(pid int) []member) []member {
	var all []member
	seen := map[int]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; !seen[m.Pid] {
			seen[m.Pid] = true
			all = append(all, m)
			queue = append(queue, childrenOf(m.Pid)...)
		}
	}
	return all
}

// childrenIn indexes a process table by parent.
func childrenIn(table []member) func(pid int) []member {
	children := map[int][]member{}
	for _, m := range table {
		children[m.parent] = append(children[m.parent], m)
	}
	return func(pid int) []member { return children[pid] }
}

// A listedGroup has no kill switch: it is killed member by member.
type listedGroup func() []member

func (g listedGroup) members() []member { return g() }

// kill goes round again for children forked meanwhile, but not for ever.
func (g listedGroup) kill() {
	killed := map[identity]bool{}
	for range 16 {
		before := len(killed)
		for _, m := range g() {
			if !killed[m.identity()] {
				killed[m.identity()] = true
				_ = m.signal(sigKill) // what refuses ends up among the survivors
			}
		}
		if len(killed) == before {
			return
		}
	}
}
