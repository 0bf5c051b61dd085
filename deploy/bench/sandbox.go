package main

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/sandbox"
)

func sandboxed(ctx context.Context, r *rig) ([]row, error) {
	if sandbox.SystemProgram("bwrap") == "" {
		return []row{{measure: "needs bwrap"}}, nil
	}
	return compareSandbox(ctx, r, "", "a bare bwrap", func() []string {
		return []string{"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", r.bash}
	})
}

// compareSandbox compares a sandbox with the gateway's host, which it reaches as the conversation main, and with a rival way to start a shell.
func compareSandbox(ctx context.Context, r *rig, keys, rival string, rivalShell func() []string) ([]row, error) {
	if err := r.Configure(`{agents: {defaults: {sandbox: {mode: "non-main", scope: "session", ` + keys + `}}}}`); err != nil {
		return nil, err
	}
	j, err := newJob(r, "uname", content{})
	if err != nil {
		return nil, err
	}
	in := func(session, host string) error {
		run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: j.command, Host: host, Envelope: &pb.Envelope{SessionKey: session}})
		if err != nil {
			return err
		}
		return j.checkCaptured(runview.ResultOf(run))
	}
	if err := in("warm", "sandbox"); err != nil {
		return nil, err
	}
	argv := append(rivalShell(), "-c", j.command)
	later, err := interleave(ctx, r.few(20), r.few(300),
		func(int) error { return in("warm", "sandbox") },
		func(int) error { return in("main", "gateway") },
		func(int) error {
			return exec.CommandContext(ctx, argv[0], argv[1:]...).Run()
		})
	if err != nil {
		return nil, err
	}
	count := r.few(20)
	before := anonymousMemory()
	first, err := interleave(ctx, 0, count, func(round int) error { return in(fmt.Sprint("fresh-", round), "sandbox") })
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second)
	return []row{
		{"gRPC Run", "uname against the local host, " + percentiles.measure, percentiles.figures(later[0]), percentiles.figures(later[1])},
		{"gRPC Run", "uname against " + rival + ", " + percentiles.measure, percentiles.figures(later[0]), percentiles.figures(later[2])},
		{through: "gRPC Run", measure: "a sandbox's first command, " + percentiles.measure, figures: percentiles.figures(first[0])},
		{through: "machine", measure: "anonymous memory an idle sandbox, MiB", figures: []float64{(anonymousMemory() - before) / float64(count*mebibyte)}},
	}, nil
}

// anonymousMemory is the whole machine's, in bytes, so it needs a quiet one.
func anonymousMemory() float64 {
	return float64(number(readProc("/proc/meminfo"), "AnonPages")) * kibibyte
}
