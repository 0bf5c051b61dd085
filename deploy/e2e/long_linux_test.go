//go:build long

package e2e

import (
	"testing"
	"time"
)

func TestLongQuietCommandsAreNotCutOff(t *testing.T) {
	f := newFarNode(t).join()
	// The first output is large, so that the pipe waits on a lane and the session on the control stream.
	pipe := f.pipe("seq 1 100000; sleep 600; echo done; exit 5")
	session := f.Start("sleep 600; echo done")
	select {
	case <-pipe.exited:
	case <-time.After(10 * time.Minute):
	}
	f.wantExit(pipe, 5, seqText(1, 100_000)+"done\n")
	f.Finish(session).Exited(0, "done\n")
	if f.links() != 1 {
		t.Errorf("the node connected %d times", f.links())
	}
}
