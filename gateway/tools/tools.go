// Package tools is exec, process and apply_patch as models call them: it turns JSON arguments
// into typed calls, and results into text and details. Every door that speaks
// JSON comes through here.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/commands"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

// Service implements ToolService.
type Service struct {
	Commands *commands.Service
	Settings func() *config.Config
}

// Call is a tool call.
type Call struct {
	Tool string
	// Action stands in for the argument of that name.
	Action   string
	Args     []byte
	Envelope *pb.Envelope
	copies
}

// copies decides whether details repeat the output that the text shows.
type copies struct{ outputOnce bool }

// copyOf returns nil for output that the details leave out.
func (c copies) copyOf(output string) *string {
	if c.outputOnce {
		return nil
	}
	return &output
}

// runResult is a runview.Result whose output may be left out.
type runResult struct {
	runview.Result
	Aggregated *string `json:"aggregated,omitempty"`
}

func (c copies) resultOf(run *pb.Run) runResult {
	return runResult{runview.ResultOf(run), c.copyOf(run.Aggregated)}
}

// Result is what a tool returns.
type Result struct {
	Text    string
	Details json.RawMessage
}

// Invoke runs a tool for the caller that ctx names.
func (s *Service) Invoke(ctx context.Context, request *pb.InvokeRequest) (*pb.InvokeResponse, error) {
	if limit := s.Settings().Limits.RequestBytes; len(request.ArgsJson) > limit {
		return nil, rpc.TooLarge("the request", "requestBytes", limit)
	}
	result, err := s.call(ctx, Call{request.Tool, request.Action, []byte(request.ArgsJson), request.Envelope, copies{request.OutputOnce}})
	return &pb.InvokeResponse{Text: result.Text, DetailsJson: string(result.Details)}, err
}

func (s *Service) call(ctx context.Context, call Call) (Result, error) {
	if call.Envelope == nil {
		call.Envelope = &pb.Envelope{}
	}
	caller := identity.CallerFrom(ctx)
	caller.Confinement, caller.Channel, caller.Sender = commands.Confinement(caller, call.Envelope), call.Envelope.Channel, call.Envelope.SenderId
	ctx = identity.WithCaller(ctx, caller)
	if call.Tool == "" {
		return Result{}, rpc.Invalid("tool is required")
	}
	names := make([]string, len(catalog))
	for i, tool := range catalog {
		if names[i] = tool.name; tool.name != call.Tool {
			continue
		} else if call.Action != "" && tool.name != commands.ProcessTool && tool.name != commands.NodesTool {
			return Result{}, rpc.Invalid("%s takes no action: that is a parameter of process", tool.name)
		}
		return tool.run(s, ctx, call)
	}
	return Result{}, status.Errorf(codes.NotFound, "there is no tool %s%s", strictjson.Quote(call.Tool), suggest(call.Tool, names))
}

func suggest(name string, valid []string) string {
	if near := strictjson.Nearest(name, valid); near != "" {
		return `: did you mean "` + near + `"?`
	}
	return ": use one of " + strings.Join(valid, ", ")
}

func decode[T any](args []byte) (T, error) {
	var into T
	if err := strictjson.DecodeArgs(args, &into); err != nil {
		return into, rpc.Invalid("%v", err)
	}
	return into, nil
}

// either returns the one of two spellings of a parameter that was given.
func either[T comparable](firstName string, first T, secondName string, second T) (T, error) {
	var absent T
	switch {
	case first == absent:
		return second, nil
	case second == absent || first == second:
		return first, nil
	}
	return absent, rpc.Invalid("%s and %s differ: give only one", firstName, secondName)
}

// render puts the output first, and after it each warning and one closing line.
func render[T any](details T, output string, warnings []string, closing string) (Result, error) {
	var text strings.Builder
	text.WriteString(output)
	if output != "" && !strings.HasSuffix(output, "\n") {
		text.WriteByte('\n')
	}
	for _, warning := range warnings {
		text.WriteString("[Warning: " + warning + "]\n")
	}
	text.WriteString("[" + closing + "]")
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(details)
	return Result{Text: text.String(), Details: bytes.TrimSpace(encoded.Bytes())}, err
}
