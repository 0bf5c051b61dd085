package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

// delivery is how a door hands over output.
type delivery int

const (
	// captured doors return the head and the tail at the end.
	captured delivery = 1 << iota
	// streamed doors pass every byte, and take stdin.
	streamed
	anyDelivery = captured | streamed
)

// door is a way to run a command on a host.
type door struct {
	name     string
	delivery delivery
	// peer is set for OpenSSH, and process for a door that starts a program for each call.
	peer, process bool
	// run fails unless the job exits with 0 and has the right output.
	run func(ctx context.Context, r *rig, host string, j job) error
}

const floorDoor, sshClient, sshCommand = "Floor", "Go SSH client", "Multiplexed ssh"

// doors starts with the floor, which the others are compared with.
var doors = []door{
	{name: floorDoor, delivery: anyDelivery, run: viaBash},
	{name: sshClient, delivery: streamed, peer: true, run: viaSSHClient},
	{name: sshCommand, delivery: streamed, peer: true, process: true, run: viaSSH},
	{name: "gRPC Run", delivery: captured, run: viaRun},
	{name: "gRPC Stream", delivery: streamed, run: viaStream},
	{name: "HTTP", delivery: captured, run: viaHTTP},
	{name: "MCP stdio", delivery: captured, run: viaMCP((*rig).stdioSession)},
	{name: "MCP HTTP", delivery: captured, run: viaMCP((*rig).httpSession)},
	{name: "CLI", delivery: streamed, process: true, run: viaCLI},
}

// neverYieldMs keeps a slow machine from turning a long command into a session.
var neverYieldMs = patience.Milliseconds()

// neverYield leaves the setting out for a node, which doesn't yield and would warn of it.
func neverYield(host string) *int64 {
	if host == "node" {
		return nil
	}
	return &neverYieldMs
}

func viaBash(ctx context.Context, r *rig, _ string, j job) error {
	return runProcess(ctx, r.shell(j.command), j)
}

func viaCLI(ctx context.Context, r *rig, host string, j job) error {
	return runProcess(ctx, r.Command("exec", "--host="+host, "--", j.command), j)
}

func viaRun(ctx context.Context, r *rig, host string, j job) error {
	_, err := capture(ctx, r, host, j)
	return err
}

func capture(ctx context.Context, r *rig, host string, j job) (*pb.Run, error) {
	run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: j.command, Host: host, YieldMs: neverYield(host)})
	if err != nil {
		return nil, err
	}
	return run, j.checkCaptured(runview.ResultOf(run))
}

func viaStream(ctx context.Context, r *rig, host string, j job) error {
	output := &checker{want: j.want}
	run, err := r.grpc.Stream(ctx, &pb.ExecRequest{Command: j.command, Host: host},
		client.Stdio{Stdin: j.stdin.reader(), Stdout: output, Stderr: output})
	if err != nil {
		return err
	}
	return errors.Join(checkExit(runview.DetailsOf(run)), output.result())
}

type execArgs struct {
	Command string `json:"command"`
	Host    string `json:"host,omitempty"`
	YieldMs *int64 `json:"yieldMs,omitempty"`
}

func viaHTTP(ctx context.Context, r *rig, host string, j job) error {
	result, err := r.http.invoke[runview.Result](ctx, "exec", execArgs{j.command, host, neverYield(host)})
	if err != nil {
		return err
	}
	return j.checkCaptured(result)
}

// pipeBuffers spare the floor an allocation and small reads, which would flatter every ratio.
var pipeBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// runProcess reads a local process's stdout and stderr from one pipe.
func runProcess(ctx context.Context, cmd *exec.Cmd, j job) error {
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stderr = j.stdin.reader(), cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _, _ = cmd.Process.Kill(), pipe.Close() })()
	buffer := pipeBuffers.Get().(*[256 << 10]byte)
	defer pipeBuffers.Put(buffer)
	output := &checker{want: j.want}
	// The wrapper hides the file's WriteTo, which would ignore the buffer.
	_, err = io.CopyBuffer(output, struct{ io.Reader }{pipe}, buffer[:])
	return errors.Join(ctx.Err(), err, cmd.Wait(), output.result())
}

// do runs a job, and names the door and the command if it fails.
func (d door) do(ctx context.Context, r *rig, j job) error {
	if err := d.run(ctx, r, r.host, j); err != nil {
		return fmt.Errorf("%s: %.60q: %w", d.name, j.command, err)
	}
	return nil
}
