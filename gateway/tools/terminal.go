package tools

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/keys"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

func (s *Service) sendKeys(ctx context.Context, call processCall) (Result, error) {
	request := &pb.SendKeysRequest{SessionId: call.SessionID, Literal: call.Literal, Hex: call.Hex, Keys: call.Keys, IdempotencyKey: call.retryKey()}
	if _, err := s.Commands.SendKeys(ctx, request); err != nil {
		return Result{}, err
	}
	for _, name := range call.Keys {
		if typed, _ := keys.Encode("", nil, []string{name}); len(name) > 1 && string(typed.Normal) == name && unicode.IsUpper(rune(name[0])) {
			call.ignored = append(call.ignored, strictjson.Quote(name)+" is no key's name, so it was typed as text")
		}
	}
	return call.acknowledge("Sent the keys. Use poll or screen to see the effect.")
}

func (s *Service) paste(ctx context.Context, call processCall) (Result, error) {
	request := &pb.PasteRequest{SessionId: call.SessionID, Text: call.Text, Bracketed: call.Bracketed, Submit: call.Action == "submit", IdempotencyKey: call.retryKey()}
	if _, err := s.Commands.Paste(ctx, request); err != nil {
		return Result{}, err
	} else if request.Submit {
		return call.acknowledge("Submitted. Use poll or screen to see the effect.")
	}
	return call.acknowledge("Pasted, without Enter. Use submit to press it.")
}

func (s *Service) resize(ctx context.Context, call processCall) (Result, error) {
	response, err := s.Commands.Resize(ctx, &pb.ResizeRequest{SessionId: call.SessionID, Cols: call.Cols, Rows: call.Rows})
	if err != nil {
		return Result{}, err
	}
	return call.acknowledge(fmt.Sprintf("The terminal has %d columns and %d rows.", response.Size.Cols, response.Size.Rows))
}

func (s *Service) screen(ctx context.Context, call processCall) (Result, error) {
	if call.Cols != nil || call.Rows != nil {
		if _, err := s.resize(ctx, call); err != nil {
			return Result{}, err
		}
	}
	response, err := s.Commands.GetScreen(ctx, &pb.GetScreenRequest{SessionId: call.SessionID})
	if err != nil {
		return Result{}, err
	}
	run, screen := call.warn(response.Run), response.Screen
	cols, rows := screen.GetSize().GetCols(), screen.GetSize().GetRows()
	line := fmt.Sprintf("Screen of %dx%d; cursor in row %d, column %d (from 0). %s", cols, rows, screen.GetCursorRow(), screen.GetCursorCol(), runview.Summary(run))
	return render(struct {
		runview.Details
		Screen    *string `json:"screen,omitempty"`
		Cols      int32   `json:"cols"`
		Rows      int32   `json:"rows"`
		CursorRow int32   `json:"cursorRow"`
		CursorCol int32   `json:"cursorCol"`
		Alternate bool    `json:"alternate"`
	}{runview.DetailsOf(run), call.copyOf(screen.GetText()), cols, rows, screen.GetCursorRow(), screen.GetCursorCol(), screen.GetAlternate()},
		strings.TrimRight(screen.GetText(), "\n"), run.Warnings, line)
}
