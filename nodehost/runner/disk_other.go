//go:build !linux

package runner

import "github.com/reins/reins/nodehost/proctree"

// Only a sandbox's host guards disks, and that runs on Linux.

func spaceOf(string) (now space, known bool) { return space{}, false }

func writtenBy([]proctree.Process, bool) int64 { return 0 }
