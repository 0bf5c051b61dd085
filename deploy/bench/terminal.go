package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/creack/pty"

	pb "github.com/reins/reins/proto/reins/v1"
)

// keyEcho times a key from its sending until a poll returns its echo, beside a command that runs meanwhile.
func keyEcho(beside string) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		session, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: "stty -icanon; echo; exec cat >/dev/null", Pty: true, Background: true})
		if err != nil {
			return nil, err
		}
		expect := func(want string) error {
			poll, err := r.grpc.Process.Poll(ctx, &pb.PollRequest{SessionId: session.SessionId, TimeoutMs: new(time.Minute.Milliseconds())})
			if err == nil && poll.Output != want {
				err = fmt.Errorf("the echo was %q, not %q", poll.Output, want)
			}
			return err
		}
		if err := expect("\n"); err != nil {
			return nil, err
		}
		if _, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: beside, Background: true}); err != nil {
			return nil, err
		}
		taken, err := interleave(ctx, r.few(100), r.few(2000), func(round int) error {
			key := string(rune('a' + round%26))
			if _, err := r.grpc.Process.SendKeys(ctx, &pb.SendKeysRequest{SessionId: session.SessionId, Literal: key}); err != nil {
				return err
			}
			return expect(key)
		})
		if err != nil {
			return nil, err
		}
		return []row{{through: "gRPC SendKeys, Poll", measure: percentiles.measure, figures: percentiles.figures(taken[0])}}, nil
	}
}

// terminalFlood times output through a terminal, beside a bare one that is only read.
func terminalFlood(size int64) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		command := fmt.Sprintf("yes 'a line of a build log, with some words in it' | head -n %d", size/46)
		want := size / 46 * 46
		taken, err := interleave(ctx, 0, r.few(3), func(int) error {
			run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: command, Pty: true, YieldMs: &neverYieldMs})
			return cmp.Or(err, checkSize(run.GetTotalBytes(), want))
		}, func(int) error {
			cmd := r.shell(command)
			master, err := pty.Start(cmd)
			if err != nil {
				return err
			}
			defer master.Close()
			// A terminal ends with an error, so only the count tells.
			read, _ := io.Copy(io.Discard, master)
			return cmp.Or(cmd.Wait(), checkSize(read, want))
		})
		if err != nil {
			return nil, err
		}
		speed := rate("beside a bare terminal, MB/s", float64(want)/megabyte)
		return []row{{"gRPC Run", speed.measure, speed.figures(taken[0]), speed.figures(taken[1])}}, nil
	}
}

func checkSize(got, want int64) error {
	if got != want {
		return fmt.Errorf("got %d bytes, not %d", got, want)
	}
	return nil
}
