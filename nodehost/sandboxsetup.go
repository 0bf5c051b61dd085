package nodehost

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/sandbox"
)

// reserveThreads starts the threads that this process will need, since Go ends a program that
// can't have another, and commands may use up a sandbox's processes. Go keeps idle threads.
func reserveThreads() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4))
	var locked, done sync.WaitGroup
	locked.Add(sandbox.SpareThreads)
	for range sandbox.SpareThreads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

// runSetup runs sandbox.docker.setupCommand, and on a failure tells the end of its output.
func runSetup(ctx context.Context, script string) error {
	if script == "" {
		return nil
	}
	// A pipe would be held open by what the script leaves running.
	output, err := os.CreateTemp(sandbox.HostScratch, "setup")
	if err != nil {
		return err
	}
	defer output.Close()
	defer os.Remove(output.Name())
	ctx, cancel := context.WithTimeout(ctx, sandbox.SetupPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = sandbox.Workspace, output, output
	if err = cmd.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	tail := make([]byte, 600)
	end, _ := output.Seek(0, io.SeekEnd)
	size, _ := output.ReadAt(tail, max(0, end-int64(len(tail))))
	return fmt.Errorf("sandbox.docker.setupCommand failed (%w): %s", err, tail[:size])
}

// fitStart gives a start what only the sandbox knows. It may be called twice for one.
func fitStart(credential sandbox.Credential) func(*pb.Start) error {
	name := func(pair string) string { return strings.SplitN(pair, "=", 2)[0] }
	var configured []string
	for _, pair := range credential.Env {
		configured = append(configured, name(pair))
	}
	return func(start *pb.Start) error {
		// What the operator has put there is meant for commands, however secret it looks.
		start.PassEnv = configured
		start.HostOutputBytes = min(start.HostOutputBytes, credential.OutputBytes)
		// A lent environment would take the place of the image's.
		if lent := start.Launch.GetEnv(); len(lent) > 0 {
			for _, pair := range os.Environ() {
				if !slices.ContainsFunc(lent, func(other []byte) bool { return name(string(other)) == name(pair) }) {
					start.Launch.Env = append(start.Launch.Env, []byte(pair))
				}
			}
		}
		return nil
	}
}
