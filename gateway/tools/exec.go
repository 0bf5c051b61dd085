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

const execDescription = `Run a shell command. Each starts afresh: cd and variables don't carry over.
One that outlasts yieldMs keeps running and returns a sessionId: follow it with process poll, don't sleep or run it again.
For a server or watcher, set background true and timeoutSeconds 0; what "&" leaves behind is ended.
Set pty for programs that prompt or draw a screen.`

type execArgs struct {
	Command        string            `json:"command" jsonschema:"The shell command."`
	Workdir        string            `json:"workdir" jsonschema:"Directory, absolute or from the workspace."`
	Env            map[string]string `json:"env" jsonschema:"Extra variables, taken literally. Not PATH."`
	Input          *string           `json:"input" jsonschema:"Text for stdin, then EOF."`
	YieldMs        *int64            `json:"yieldMs" jsonschema:"How long to wait for the end (default 10000)."`
	Background     bool              `json:"background" jsonschema:"Return a sessionId at once; stdin stays open."`
	TimeoutSeconds *float64          `json:"timeoutSeconds" jsonschema:"Kill it after this long, also in the background (default 1800; 0 is never)."`
	Pty            bool              `json:"pty" jsonschema:"Run in a terminal."`
	Cols           *int32            `json:"cols" jsonschema:"Terminal width (default 120)."`
	Rows           *int32            `json:"rows" jsonschema:"Terminal height (default 30)."`
	MaxOutputChars int32             `json:"maxOutputChars" jsonschema:"Output budget; head and tail are kept (default 30000, at most 200000)."`
	Title          string            `json:"title" jsonschema:"A short label."`
	Timeout        *float64          `json:"timeout"`
	Host           string            `json:"host"`
	Node           string            `json:"node" jsonschema:"Run on this other machine (see nodes), and wait for the end."`
	Security       string            `json:"security"`
	Ask            string            `json:"ask"`
	Elevated       bool              `json:"elevated"`
	IdempotencyKey string            `json:"idempotencyKey"`
}

func (a execArgs) request(envelope *pb.Envelope) (*pb.ExecRequest, error) {
	if a.TimeoutSeconds == nil {
		a.TimeoutSeconds = a.Timeout
	} else if a.Timeout != nil && *a.Timeout != *a.TimeoutSeconds {
		return nil, rpc.Invalid("timeout and timeoutSeconds differ: give only one")
	}
	request := &pb.ExecRequest{
		Command: a.Command, Workdir: a.Workdir, Env: a.Env, YieldMs: a.YieldMs, Background: a.Background,
		TimeoutSeconds: a.TimeoutSeconds, Host: a.Host, Node: a.Node, Security: a.Security, Ask: a.Ask,
		Elevated: a.Elevated, MaxOutputChars: a.MaxOutputChars, Title: a.Title, Envelope: envelope,
		Pty: a.Pty, Cols: a.Cols, Rows: a.Rows,
	}
	if a.Input != nil {
		request.Input = append([]byte{}, *a.Input...)
	}
	var err error
	envelope.IdempotencyKey, err = either("the envelope's idempotencyKey", envelope.IdempotencyKey, "that in args", a.IdempotencyKey)
	return request, err
}

func (s *Service) exec(ctx context.Context, call Call) (Result, error) {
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
	return call.renderRun(response.Run)
}

func (call Call) renderRun(run *pb.Run) (Result, error) {
	if runview.Ended(run) {
		return render(call.resultOf(run), run.Aggregated, run.Warnings, closing(run, run.Truncated))
	}
	tail := textview.Tail(run.Aggregated, tailChars)
	shown := tail
	if len(tail) < len(run.Aggregated) {
		shown = "[... earlier output omitted: poll shows it ...]\n" + tail
	}
	return render(struct {
		runResult
		Tail *string `json:"tail,omitempty"`
	}{call.resultOf(run), call.copyOf(tail)}, shown, run.Warnings, closing(run, false))
}

// closing says how a run stands, and what to do next.
func closing(run *pb.Run, truncated bool) string {
	line := runview.Summary(run)
	switch {
	case run.Status == pb.RunStatus_RUN_STATUS_APPROVAL_PENDING:
		line += fmt.Sprintf(" Tell the user. It starts by itself once they approve, so don't send it again: follow it with process poll, sessionId %s.", run.RunId)
	case run.WaitingForInput && run.Pty:
		line += fmt.Sprintf(" Use process submit, send-keys, screen or poll, sessionId %s.", run.RunId)
	case run.WaitingForInput:
		line += fmt.Sprintf(" Use process write or poll, sessionId %s.", run.RunId)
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
