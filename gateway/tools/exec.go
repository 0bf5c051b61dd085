package tools

import (
	"context"
	"fmt"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/textview"
)

// tailChars is how much of a running command's output a yield shows.
const tailChars = 2000

type execArgs struct {
	Command        string            `json:"command"`
	Workdir        string            `json:"workdir"`
	Env            map[string]string `json:"env"`
	Input          *string           `json:"input"`
	YieldMs        *int64            `json:"yieldMs"`
	Background     bool              `json:"background"`
	TimeoutSeconds *float64          `json:"timeoutSeconds"`
	Timeout        *float64          `json:"timeout"`
	Pty            bool              `json:"pty"`
	Host           string            `json:"host"`
	Node           string            `json:"node"`
	Security       string            `json:"security"`
	Ask            string            `json:"ask"`
	Elevated       bool              `json:"elevated"`
	IdempotencyKey string            `json:"idempotencyKey"`
	MaxOutputChars int32             `json:"maxOutputChars"`
	Title          string            `json:"title"`
}

func (a execArgs) request(envelope *pb.Envelope) (*pb.ExecRequest, error) {
	if a.Pty {
		return nil, rpc.Invalid("pty is not available in this version: leave it out")
	}
	if a.TimeoutSeconds == nil {
		a.TimeoutSeconds = a.Timeout
	} else if a.Timeout != nil && *a.Timeout != *a.TimeoutSeconds {
		return nil, rpc.Invalid("timeout and timeoutSeconds differ: give only one")
	}
	request := &pb.ExecRequest{
		Command: a.Command, Workdir: a.Workdir, Env: a.Env, YieldMs: a.YieldMs, Background: a.Background,
		TimeoutSeconds: a.TimeoutSeconds, Host: a.Host, Node: a.Node, Security: a.Security, Ask: a.Ask,
		Elevated: a.Elevated, MaxOutputChars: a.MaxOutputChars, Title: a.Title, Envelope: envelope,
	}
	if a.Input != nil {
		request.Input = append([]byte{}, *a.Input...)
	}
	var err error
	envelope.IdempotencyKey, err = either("the envelope's idempotencyKey", envelope.IdempotencyKey, "that in args", a.IdempotencyKey)
	return request, err
}

func (s *Service) exec(ctx context.Context, call Call) (Result, error) {
	if call.Action != "" {
		return Result{}, rpc.Invalid("exec takes no action: that is a parameter of process")
	}
	args, err := decode[execArgs](call.Args)
	if err != nil {
		return Result{}, err
	}
	request, err := args.request(call.Envelope)
	if err != nil {
		return Result{}, err
	}
	response, err := s.Commands.Exec(ctx, request)
	if err != nil {
		return Result{}, err
	}
	run := response.Run
	if runview.Ended(run) {
		return render(runview.ResultOf(run), run.Aggregated, run.Warnings, closing(run, run.Truncated))
	}
	tail := textview.Tail(run.Aggregated, tailChars)
	return render(struct {
		runview.Result
		Tail string `json:"tail"`
	}{runview.ResultOf(run), tail}, tail, run.Warnings, closing(run, false))
}

// closing says how a run stands, and what to do next.
func closing(run *pb.Run, truncated bool) string {
	line := runview.Summary(run)
	switch {
	case !runview.Ended(run):
		line += fmt.Sprintf(" Follow it with process poll, sessionId %s.", run.RunId)
	case run.ExitReason == pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT:
		line += " If it needs longer, raise timeoutSeconds (0 is no limit)."
	}
	if truncated {
		line += fmt.Sprintf(" Page through the omitted output with process log, sessionId %s.", run.RunId)
	}
	return line
}
