package tools

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

const processDescription = `Follow or steer a session that exec returned.
poll: new output; with timeout it waits for output or the end, with waitFor for a pattern. Use it instead of sleep.
log: page through all output. list: your sessions. write: send stdin. kill: end it. remove: kill and forget.
With pty: submit types a line and Enter, send-keys presses keys, paste inserts text, screen shows what a person would see.`

type processArgs struct {
	Action         string   `json:"action" jsonschema:"What to do."`
	SessionID      string   `json:"sessionId" jsonschema:"Needed by all but list."`
	Timeout        *int64   `json:"timeout" jsonschema:"poll: milliseconds to wait, such as 30000."`
	WaitFor        string   `json:"waitFor" jsonschema:"poll: wait until this regex matches or the command ends."`
	Cursor         *int64   `json:"cursor" jsonschema:"poll, log: read from a cursor that was returned; 0 is the start."`
	Offset         *int64   `json:"offset" jsonschema:"log: first line, from 0."`
	Limit          *int64   `json:"limit" jsonschema:"log: number of lines; alone, the last ones (default 200)."`
	Data           *string  `json:"data" jsonschema:"write: text, with its own newline."`
	EOF            bool     `json:"eof" jsonschema:"write: close stdin afterwards."`
	Text           string   `json:"text" jsonschema:"submit, paste: the text."`
	Literal        string   `json:"literal" jsonschema:"send-keys: text to type first."`
	Hex            []string `json:"hex" jsonschema:"send-keys: raw bytes, such as 1b."`
	Keys           []string `json:"keys" jsonschema:"send-keys: tmux names, such as Enter, Escape, Up, C-c, M-x."`
	Bracketed      *bool    `json:"bracketed" jsonschema:"paste: false types the text as keys."`
	Cols           *int32   `json:"cols" jsonschema:"resize: width."`
	Rows           *int32   `json:"rows" jsonschema:"resize: height."`
	Signal         string   `json:"signal" jsonschema:"kill: deliver this signal instead, such as SIGINT."`
	RunID          string   `json:"runId"`
	MaxOutputChars int32    `json:"maxOutputChars"`
}

// processCall is one action with its arguments.
type processCall struct {
	processArgs
	envelope *pb.Envelope
	// ignored holds warnings about the arguments.
	ignored []string
	copies
}

type action struct {
	name  string
	takes []string
	run   func(*Service, context.Context, processCall) (Result, error)
}

var actions = []action{
	{"list", nil, (*Service).list},
	{"poll", []string{"timeout", "waitFor", "cursor", "maxOutputChars"}, (*Service).poll},
	{"log", []string{"offset", "limit", "cursor", "maxOutputChars"}, (*Service).log},
	{"write", []string{"data", "eof"}, (*Service).write},
	{"send-keys", []string{"literal", "hex", "keys"}, (*Service).sendKeys},
	{"submit", []string{"text", "bracketed"}, (*Service).paste},
	{"paste", []string{"text", "bracketed"}, (*Service).paste},
	{"screen", []string{"cols", "rows"}, (*Service).screen},
	{"resize", []string{"cols", "rows"}, (*Service).resize},
	{"kill", []string{"signal"}, (*Service).kill},
	{"clear", nil, (*Service).remove},
	{"remove", nil, (*Service).remove},
}

func (s *Service) process(ctx context.Context, call Call) (Result, error) {
	args, err := decode[processArgs](call.Args)
	if err != nil {
		return Result{}, err
	}
	var actionErr, idErr error
	args.Action, actionErr = either("the envelope's action", call.Action, "that in args", args.Action)
	args.SessionID, idErr = either("sessionId", args.SessionID, "runId", args.RunID)
	if err := cmp.Or(actionErr, idErr); err != nil {
		return Result{}, err
	}
	args.Action = strings.ToLower(args.Action)
	names := make([]string, len(actions))
	for i, action := range actions {
		if names[i] = action.name; action.name == args.Action {
			ignored, err := action.unused(args)
			if err != nil {
				return Result{}, err
			}
			return action.run(s, ctx, processCall{args, call.Envelope, ignored, call.copies})
		}
	}
	if args.Action == "" {
		return Result{}, rpc.Invalid("action is required%s", suggest("", names))
	}
	return Result{}, rpc.Invalid("unknown action %s%s", strictjson.Quote(args.Action), suggest(args.Action, names))
}

// unused mostly warns, because some models fill in every parameter of a schema.
// But it refuses to send one input while it drops another.
func (a action) unused(args processArgs) (warnings []string, err error) {
	inputs := []string{"data", "text", "literal", "hex", "keys"}
	for field, value := range reflect.ValueOf(args).Fields() {
		name := field.Tag.Get("json")
		general := name == "action" || a.name != "list" && (name == "sessionId" || name == "runId")
		empty := value.IsZero() || reflect.Indirect(value).IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		switch {
		case empty || general || slices.Contains(a.takes, name):
		case slices.Contains(inputs, name) && len(a.takes) > 0 && slices.Contains(inputs, a.takes[0]):
			return nil, rpc.Invalid("%s does not take %s, so nothing was sent: it takes %s", a.name, name, strings.Join(a.takes, ", "))
		default:
			warnings = append(warnings, fmt.Sprintf("%s was ignored: %s does not take it", name, a.name))
		}
	}
	return warnings, nil
}

func (c processCall) retryKey() string {
	return cmp.Or(c.envelope.IdempotencyKey, c.envelope.ResumeKey)
}

// acknowledge is the result of an action that only sends something.
func (c processCall) acknowledge(line string) (Result, error) {
	return render(struct {
		Status    string   `json:"status"`
		SessionID string   `json:"sessionId"`
		Warnings  []string `json:"warnings"`
	}{"running", c.SessionID, append([]string{}, c.ignored...)}, "", c.ignored, line)
}

// warn adds the call's warnings to a run's.
func (c processCall) warn(run *pb.Run) *pb.Run {
	run.Warnings = append(run.Warnings, c.ignored...)
	return run
}

func (s *Service) list(ctx context.Context, call processCall) (Result, error) {
	response, err := s.Commands.List(ctx, &pb.ListRequest{})
	if err != nil {
		return Result{}, err
	}
	var text strings.Builder
	for _, run := range response.Sessions {
		fmt.Fprintf(&text, "%s  %s  %s  %s\n", run.SessionId, runview.State(run),
			runview.Duration(time.Duration(run.DurationMs)*time.Millisecond), runview.OneLine(cmp.Or(run.Title, run.Command), 120))
	}
	return render(struct {
		Sessions []runview.Session `json:"sessions"`
		Warnings []string          `json:"warnings,omitempty"`
	}{runview.SessionsOf(response.Sessions), call.ignored}, text.String(), call.ignored, fmt.Sprintf("Sessions: %d.", len(response.Sessions)))
}

// polled is what a poll adds to a run's details.
type polled struct {
	Output          *string `json:"output,omitempty"`
	OutputTruncated bool    `json:"outputTruncated"`
	Cursor          int64   `json:"cursor"`
	Matched         *bool   `json:"matched,omitempty"`
	Match           *string `json:"match,omitempty"`
}

func (s *Service) poll(ctx context.Context, call processCall) (Result, error) {
	response, err := s.Commands.Poll(ctx, &pb.PollRequest{
		SessionId: call.SessionID, TimeoutMs: call.Timeout, WaitFor: call.WaitFor, Cursor: call.Cursor, MaxOutputChars: call.MaxOutputChars,
		IdempotencyKey: call.retryKey(),
	})
	if err != nil {
		return Result{}, err
	}
	run := call.warn(response.Run)
	news := polled{Output: call.copyOf(response.Output), OutputTruncated: response.OutputTruncated, Cursor: response.Cursor}
	line := closing(run, response.OutputTruncated)
	if call.WaitFor != "" {
		news.Matched = new(response.Match != nil)
	}
	switch {
	case response.Match != nil:
		news.Match = call.copyOf(*response.Match)
		line = "Matched " + strictjson.Quote(*response.Match) + ". " + line
	case call.WaitFor != "":
		line = "No match. " + line
	case response.Output == "":
		line = "No new output. " + line
	}
	if runview.Ended(run) {
		return render(struct {
			runResult
			polled
		}{call.resultOf(run), news}, response.Output, run.Warnings, line)
	}
	return render(struct {
		runview.Details
		polled
	}{runview.DetailsOf(run), news}, response.Output, run.Warnings, line)
}

func (s *Service) log(ctx context.Context, call processCall) (Result, error) {
	page, err := s.Commands.Log(ctx, &pb.LogRequest{
		SessionId: call.SessionID, Offset: call.Offset, Limit: call.Limit, Cursor: call.Cursor, MaxOutputChars: call.MaxOutputChars,
	})
	if err != nil {
		return Result{}, err
	}
	run := call.warn(page.Run)
	if page.DroppedBytes > 0 {
		run.Warnings = append(run.Warnings, fmt.Sprintf("%d bytes here are no longer stored", page.DroppedBytes))
	}
	line := fmt.Sprintf("From line %d of %d (counted from 0).", page.Offset, page.TotalLines)
	if page.Output == "" {
		line = fmt.Sprintf("Nothing here; the output has %d lines.", page.TotalLines)
		if page.Truncated {
			line += fmt.Sprintf(" What is stored goes on in line %d.", page.Offset)
		}
	}
	if page.Cursor < run.TotalBytes {
		line += fmt.Sprintf(" Read on with cursor %d.", page.Cursor)
	}
	return render(struct {
		runview.Details
		Output       *string `json:"output,omitempty"`
		TotalLines   int64   `json:"totalLines"`
		Offset       int64   `json:"offset"`
		Cursor       int64   `json:"cursor"`
		Truncated    bool    `json:"truncated"`
		DroppedBytes int64   `json:"droppedBytes"`
	}{runview.DetailsOf(run), call.copyOf(page.Output), page.TotalLines, page.Offset, page.Cursor, page.Truncated, page.DroppedBytes},
		page.Output, run.Warnings, line+" "+runview.Summary(run))
}

func (s *Service) write(ctx context.Context, call processCall) (Result, error) {
	if call.Data == nil && !call.EOF {
		return Result{}, rpc.Invalid("write needs data, eof or both")
	}
	request := &pb.WriteRequest{SessionId: call.SessionID, Eof: call.EOF, IdempotencyKey: call.retryKey()}
	if call.Data != nil {
		request.Data = []byte(*call.Data)
	}
	if _, err := s.Commands.Write(ctx, request); err != nil {
		return Result{}, err
	}
	line := fmt.Sprintf("Wrote %d bytes.", len(request.Data))
	if call.EOF {
		line += " Sent EOF."
	}
	return call.acknowledge(line + " Poll for the output.")
}

func (s *Service) kill(ctx context.Context, call processCall) (Result, error) {
	response, err := s.Commands.Kill(ctx, &pb.KillRequest{SessionId: call.SessionID, Signal: call.Signal})
	if err != nil {
		return Result{}, err
	}
	run := call.warn(response.Run)
	line := runview.Summary(run)
	if !runview.Ended(run) {
		line = "Sent the signal. " + closing(run, false)
	} else if run.ExitReason != pb.ExitReason_EXIT_REASON_MANUAL_CANCEL {
		line = "It has ended. " + line
	}
	return render(call.resultOf(run), "", run.Warnings, line)
}

func (s *Service) remove(ctx context.Context, call processCall) (Result, error) {
	response, err := s.Commands.Remove(ctx, &pb.RemoveRequest{SessionId: call.SessionID, OnlyFinished: call.Action == "clear"})
	if err != nil {
		return Result{}, err
	}
	run := call.warn(response.Run)
	run.SessionId = ""
	return render(runview.DetailsOf(run), "", run.Warnings, "Forgot session "+run.RunId+". "+runview.Summary(run))
}
