package config

import (
	"fmt"

	"github.com/docker/go-units"
)

// SandboxLimits bounds all of a sandbox's processes together. Zero means no limit.
type SandboxLimits struct {
	MemoryBytes, Processes int64
	CPUs                   float64
	// SwapBytes is what it may use beyond MemoryBytes, or AnySwap.
	SwapBytes int64
}

// AnySwap leaves swap unlimited.
const AnySwap = -1

type sandboxLimitsSection struct {
	Memory    any      `json:"memory"` // bytes, or a string with a unit
	Processes *int64   `json:"processes"`
	CPUs      *float64 `json:"cpus"`
}

// sandboxLimits reads sandbox.limits and its spellings under sandbox.docker.
func (r *resolver) sandboxLimits(layers []layer) (limits SandboxLimits) {
	// The least leave room for the host inside and a shell.
	const leastMemory, leastProcesses, mostProcesses, leastCPUs, mostCPUs = 64 << 20, 16, 1 << 21, 0.01, 1 << 16
	var swapKey string
	var withSwap int64
	for _, l := range layers {
		s, prefix := l.placement.Sandbox, l.placementKey+".sandbox."
		// key names whichever of two spellings is given.
		key := func(ours string, hasOurs bool, theirs string, hasTheirs bool) string {
			if hasOurs && hasTheirs {
				r.fail(prefix+"docker."+theirs, "says the same as limits.%s, which is also set: remove one", ours)
			} else if hasTheirs {
				return prefix + "docker." + theirs
			}
			return prefix + "limits." + ours
		}
		own, docker := s.Limits, s.Docker
		memoryKey := key("memory", own.Memory != nil, "memory", docker.Memory != nil)
		for _, given := range []any{own.Memory, docker.Memory} {
			if given != nil {
				limits.MemoryBytes = r.bytes(memoryKey, given)
			}
		}
		override(&limits.Processes, own.Processes)
		override(&limits.Processes, docker.PidsLimit)
		override(&limits.CPUs, own.CPUs)
		override(&limits.CPUs, docker.CPUs)
		processKey, cpuKey := key("processes", own.Processes != nil, "pidsLimit", docker.PidsLimit != nil), key("cpus", own.CPUs != nil, "cpus", docker.CPUs != nil)
		switch {
		case limits.MemoryBytes != 0 && limits.MemoryBytes < leastMemory:
			r.fail(memoryKey, `must be at least "64m", or 0 for no limit`)
		case limits.Processes != 0 && (limits.Processes < leastProcesses || limits.Processes > mostProcesses):
			r.fail(processKey, "must be from %d to %d, or 0 for no limit", leastProcesses, mostProcesses)
		case limits.CPUs != 0 && !(limits.CPUs >= leastCPUs && limits.CPUs <= mostCPUs):
			r.fail(cpuKey, "must be from %v to %v, or 0 for no limit", leastCPUs, mostCPUs)
		}
		if docker.MemorySwap != nil {
			swapKey = prefix + "docker.memorySwap"
			withSwap = r.bytes(swapKey, docker.MemorySwap)
		}
	}
	switch {
	case withSwap == 0:
	case withSwap == AnySwap:
		limits.SwapBytes = AnySwap
	case limits.MemoryBytes == 0 || withSwap < limits.MemoryBytes:
		r.fail(swapKey, "is memory and swap together, so it needs a limit on memory that is no larger")
	default:
		limits.SwapBytes = withSwap - limits.MemoryBytes
	}
	return limits
}

// bytes reads a size, or -1.
func (r *resolver) bytes(key string, given any) int64 {
	text := fmt.Sprint(given)
	size, err := units.RAMInBytes(text)
	if text == "-1" {
		return -1
	} else if err != nil || size < 0 || size > 1<<50 {
		r.fail(key, `must be a number of bytes or a size such as "512m" or "2g", found %.40q`, text)
	}
	return size
}
