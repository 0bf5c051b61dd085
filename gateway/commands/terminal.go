package commands

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/keys"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/textview"
)

const (
	defaultCols, defaultRows = 120, 30
	maxCols, maxRows         = 1000, 500
	// maxLag is how far behind an attached terminal may be before it is repainted instead.
	maxLag = 256 << 10
)

func checkSize(cols, rows *int32) error {
	if cols != nil && (*cols < 1 || *cols > maxCols) {
		return rpc.Invalid("cols is %d: give 1 to %d", *cols, maxCols)
	} else if rows != nil && (*rows < 1 || *rows > maxRows) {
		return rpc.Invalid("rows is %d: give 1 to %d", *rows, maxRows)
	}
	return nil
}

func terminalSize(request *pb.ExecRequest) *pb.TerminalSize {
	if !request.Pty {
		return nil
	}
	return &pb.TerminalSize{Cols: cmp.Or(request.GetCols(), defaultCols), Rows: cmp.Or(request.GetRows(), defaultRows)}
}

func sourceOf(run *registry.Run) textview.Source {
	if run.Record().Pty {
		return textview.Terminal
	}
	return textview.Pipe
}

func needTerminal(run *registry.Run, otherwise string) error {
	if !run.Record().Pty {
		return rpc.Conflict("session %s has no terminal: %s, or start the command with pty", run.ID, otherwise)
	}
	return nil
}

// SendKeys types into a terminal.
func (s *Service) SendKeys(ctx context.Context, request *pb.SendKeysRequest) (*pb.SendKeysResponse, error) {
	typed, err := keys.Encode(request.Literal, request.Hex, request.Keys)
	if err != nil {
		return nil, rpc.Invalid("%v", err)
	} else if len(typed.Normal) == 0 {
		return nil, rpc.Invalid("send-keys needs literal, hex or keys")
	}
	c, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	if err := needTerminal(run, "use write for text and kill for a signal"); err != nil {
		return nil, err
	}
	return &pb.SendKeysResponse{}, feed(ctx, c, run, request.IdempotencyKey, &pb.Input{Data: typed.Normal, ApplicationCursor: typed.Application})
}

// Paste sends text as a terminal would paste it. To a pipe it goes as it is.
func (s *Service) Paste(ctx context.Context, request *pb.PasteRequest) (*pb.PasteResponse, error) {
	if request.Text == "" && !request.Submit {
		return nil, rpc.Invalid("paste needs text")
	}
	c, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	text := request.Text
	if request.Submit {
		// Models often add the newline that submit is about to send.
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	input, enter := &pb.Input{Data: []byte(text)}, byte('\n')
	if run.Record().Pty || request.GetBracketed() {
		plain, bracketed := keys.Paste(text)
		switch input.Data = plain; {
		case request.GetBracketed() && text != "":
			input.Data = bracketed
		case request.Bracketed == nil && (!request.Submit || strings.ContainsAny(text, "\n\t")):
			input.BracketedPaste = bracketed
		}
	}
	if run.Record().Pty {
		enter = '\r'
	}
	if request.Submit {
		if input.Data = append(input.Data, enter); input.BracketedPaste != nil {
			input.BracketedPaste = append(input.BracketedPaste, enter)
		}
	}
	return &pb.PasteResponse{}, feed(ctx, c, run, request.IdempotencyKey, input)
}

// GetScreen returns what a person would see.
func (s *Service) GetScreen(ctx context.Context, request *pb.GetScreenRequest) (*pb.GetScreenResponse, error) {
	_, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	if err := needTerminal(run, "use poll or log"); err != nil {
		return nil, err
	}
	state, err := liveScreen(ctx, run, false)
	if err != nil {
		return nil, err
	} else if state != nil {
		described := describeStart(run.Record())
		described.TotalBytes, described.WaitingForInput = state.Offset, state.WaitingForInput
		return &pb.GetScreenResponse{Run: described, Screen: state.Screen}, nil
	}
	screen := run.LastScreen()
	if screen == nil {
		return nil, rpc.Conflict("the last screen of session %s was not kept: use poll or log", run.ID)
	}
	return &pb.GetScreenResponse{Run: describe(run.Record()), Screen: screen}, nil
}

// liveScreen returns nil once the run's end is stored.
func liveScreen(ctx context.Context, run *registry.Run, repaint bool) (*pb.ScreenState, error) {
	reply, err := steerOrAwaitEnd(ctx, run, &pb.Call{Operation: &pb.Call_Screen{Screen: repaint}})
	return reply.GetScreen(), err
}

// steerOrAwaitEnd returns no reply for a command that has ended, once that is stored.
func steerOrAwaitEnd(ctx context.Context, run *registry.Run, call *pb.Call) (*pb.Reply, error) {
	reply, err := steer(ctx, run, call)
	if status.Code(err) == codes.FailedPrecondition && !errors.Is(err, errPending) {
		return nil, run.AwaitEnd(ctx)
	}
	return reply, err
}

// Resize changes a terminal's size, which its program hears as SIGWINCH.
func (s *Service) Resize(ctx context.Context, request *pb.ResizeRequest) (*pb.ResizeResponse, error) {
	if err := checkSize(request.Cols, request.Rows); err != nil {
		return nil, err
	} else if request.Cols == nil && request.Rows == nil {
		return nil, rpc.Invalid("resize needs cols, rows or both")
	}
	run, err := s.steerable(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	if err := needTerminal(run, "leave its size alone"); err != nil {
		return nil, err
	}
	reply, err := steer(ctx, run, &pb.Call{Operation: &pb.Call_Resize{Resize: &pb.TerminalSize{Cols: request.GetCols(), Rows: request.GetRows()}}})
	previous := reply.GetScreen().GetScreen().GetSize()
	return &pb.ResizeResponse{
		Previous: previous,
		Size:     &pb.TerminalSize{Cols: cmp.Or(request.GetCols(), previous.GetCols()), Rows: cmp.Or(request.GetRows(), previous.GetRows())},
	}, err
}

// Attach streams a terminal to an onlooker, who never slows it down.
func (s *Service) Attach(request *pb.AttachRequest, stream pb.ProcessService_AttachServer) error {
	ctx := stream.Context()
	_, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return err
	}
	if err := needTerminal(run, "follow its log"); err != nil {
		return err
	}
	show := func(data []byte) error {
		return stream.Send(&pb.AttachResponse{Message: &pb.AttachResponse_Output{Output: textview.Display(data)}})
	}
	for ended := false; !ended; {
		state, err := liveScreen(ctx, run, true)
		if err != nil {
			return err
		} else if state == nil {
			break
		}
		if err := show(state.Repaint); err != nil {
			return err
		}
		if ended, err = follow(ctx, run, state.Offset, show); err != nil {
			return err
		}
	}
	return stream.Send(&pb.AttachResponse{Message: &pb.AttachResponse_Finished{Finished: describe(run.Record())}})
}

// follow shows output from an offset on, until the run has ended or the reader has fallen behind.
func follow(ctx context.Context, run *registry.Run, offset int64, show func([]byte) error) (ended bool, err error) {
	for seen := offset; ; {
		excerpt, record, err := run.Read(ctx, &pb.OutputQuery{Offset: offset, TailBytes: maxLag, WaitBeyond: new(seen)}, nil)
		if err != nil {
			return false, err
		}
		seen, ended = excerpt.TotalBytes, record.Outcome != nil
		for _, span := range excerpt.Spans {
			if span.Offset != offset && !ended {
				return false, nil
			}
			settled := textview.Settled(span.Data)
			if offset = output.SpanEnd(span) - int64(len(span.Data)-settled); settled > 0 {
				err = show(span.Data[:settled])
			}
		}
		if ended || err != nil {
			return ended, err
		}
	}
}
