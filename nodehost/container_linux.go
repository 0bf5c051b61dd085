package nodehost

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/sandbox/syscalls"
)

// settleInContainer checks the engine's work and completes it, and returns the way to the gateway.
func settleInContainer(expected *sandbox.Expectation) (func(context.Context) (net.Conn, error), error) {
	for _, limit := range expected.Limits {
		if !limit.InForce(cgroups.Mount) {
			return nil, fmt.Errorf("the engine does not enforce the limit on %s: give it that cgroup controller, or remove the limit", limit.Controller)
		}
	}
	// An engine mounts by path, in which another sandbox may have put a link since the gateway looked.
	for target, id := range expected.Mounts {
		if expected.Boot == sandbox.Boot() && sandbox.FileID(target) != id {
			return nil, fmt.Errorf("what the engine mounted at %s is not what the gateway had checked: try again", target)
		}
	}
	if err := filterCalls(); err != nil {
		return nil, err
	}
	dial, err := awaitRelays(relayAddress)
	if err == nil {
		_, err = os.Stdout.WriteString(sandbox.Listening)
	}
	return dial, err
}

func filterCalls() error {
	if err := syscalls.Load(); err != nil {
		return fmt.Errorf("loading the system call filter: %w", err)
	}
	return nil
}
