package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/sandbox"
)

// A backend is one kind of jail. How the host inside gets its credential and reaches the gateway is up to it.
type backend interface {
	// start completes the record and saves it before anything could be left behind. An instance that comes with an error is still to be stopped.
	start(ctx context.Context, j jail, record *sandbox.Record) (instance, error)
	// adopt takes over what an earlier gateway started, and does not wait.
	adopt(record sandbox.Record) instance
}

// An instance is one life of a sandbox.
type instance interface {
	// alive is cheap, and true in doubt.
	alive() bool
	// probe brings alive up to date, or says why it can't.
	probe(ctx context.Context) error
	// linked is called when its host has first connected.
	linked()
	// lastWords returns what a sandbox that died at its start said.
	lastWords() error
	// stop ends it with all that runs in it, and removes its record. It may be called again.
	stop(ctx context.Context) error
}

// jail is what a backend starts.
type jail struct {
	spec
	program    string
	credential sandbox.Credential
}

// scratch is a folder in memory.
type scratch struct {
	path string
	size int64
}

// scratches count as the sandbox's memory, so when full they must leave some of it.
func (s spec) scratches() []scratch {
	share := func(most, part int64) int64 {
		if s.limits.MemoryBytes == 0 {
			return most
		}
		return min(most, s.limits.MemoryBytes/part)
	}
	return []scratch{{sandbox.HostScratch, share(2*MaxOutputBytes, 8)}, {"/tmp", share(2<<30, 2)}, {"/dev/shm", share(256<<20, 16)}}
}

// outputBytes leaves half of the host's folder for scripts and for what is being dropped.
func (s spec) outputBytes() int64 { return s.scratches()[0].size / 2 }

// cgroupLimits has room for the threads of the host inside.
func cgroupLimits(limits config.SandboxLimits) (list []cgroups.Limit) {
	if limits.MemoryBytes > 0 {
		list = append(list, cgroups.Limit{Controller: cgroups.Memory, Value: limits.MemoryBytes, Swap: limits.SwapBytes})
	}
	if limits.Processes > 0 {
		list = append(list, cgroups.Limit{Controller: cgroups.Pids, Value: limits.Processes + sandbox.HostThreads})
	}
	if limits.CPUs > 0 {
		list = append(list, cgroups.Limit{Controller: cgroups.CPU, Value: int64(math.Round(limits.CPUs * cgroups.CPUPeriod))})
	}
	return list
}

// maxLastWords bounds what is kept of a jail's stderr.
const maxLastWords = 1000

// explain makes an error of what a jail said before it died, with a hint if one of its signs is there.
func explain(said, hint string, signs ...string) error {
	message := runview.OneLine(strings.Join(strings.Fields(said), " "), maxLastWords)
	for _, sign := range signs {
		if strings.Contains(message, sign) && !strings.Contains(message, "setupCommand") {
			return errors.New(message + " (" + hint + ")")
		}
	}
	return errors.New(cmp.Or(message, "it ended without a word"))
}
