package commands

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/textview"
)

const (
	defaultPatternWait = 30 * time.Second
	maxPattern         = 4096
	// A pattern is tried on scanChunk bytes at a time, with up to scanOverlap of those before.
	scanChunk   = 256 << 10
	scanOverlap = 16 << 10
	maxMatch    = 1000
)

// Poll returns a session's output since a cursor.
func (s *Service) Poll(ctx context.Context, request *pb.PollRequest) (*pb.PollResponse, error) {
	pattern, err := compilePattern(request.WaitFor)
	if err = cmp.Or(err, checkMillis("timeout", request.GetTimeoutMs()), checkBudget(request.MaxOutputChars), checkName("idempotencyKey", request.IdempotencyKey)); err != nil {
		return nil, err
	}
	_, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	run.Attach()
	defer run.Detach()
	cursor := run.Cursor(request.IdempotencyKey)
	if request.Cursor != nil {
		if cursor, err = *request.Cursor, checkCursor(ctx, run, *request.Cursor); err != nil {
			return nil, err
		}
	}
	wait := time.Duration(request.GetTimeoutMs()) * time.Millisecond
	response := &pb.PollResponse{}
	if pattern != nil {
		if request.TimeoutMs == nil {
			wait = defaultPatternWait
		}
		from := cursor
		if request.Cursor == nil {
			from = max(from, run.Answered())
		}
		if response.Match, err = awaitMatch(ctx, run, from, pattern, time.Now().Add(wait)); err != nil {
			return nil, err
		}
		wait = 0
	}
	budget := int(cmp.Or(request.MaxOutputChars, run.Record().MaxOutputChars))
	query := textview.EndsQuery(cursor, budget)
	query.ProbeInput = true
	seen, view, err := awaitText(ctx, run, query, time.Now().Add(wait), budget,
		func(excerpt *pb.Excerpt) textview.View { return sourceOf(run).Ends(excerpt, budget) })
	if err != nil {
		return nil, err
	}
	// A lost run may have taken output with it that was read already.
	view.Next = max(view.Next, cursor)
	response.Run, response.Output, response.OutputTruncated, response.Cursor = seen.describe(), view.Text, view.Truncated, view.Next
	ended := seen.record.Outcome != nil
	if ended {
		if response.Run, err = report(ctx, run, budget); err != nil {
			return nil, err
		}
	}
	if ctx.Err() == nil {
		run.Delivered(registry.Delivery{Key: request.IdempotencyKey, From: cursor, To: view.Next, Result: ended})
	}
	return response, nil
}

func compilePattern(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	} else if len(text) > maxPattern {
		return nil, rpc.Invalid("waitFor is longer than %d bytes", maxPattern)
	}
	if _, err := regexp.Compile(text); err != nil {
		return nil, rpc.Invalid("waitFor is not an RE2 pattern: %v", err)
	}
	return regexp.Compile("(?m)" + text)
}

// checkCursor refuses a cursor that no poll can have returned.
func checkCursor(ctx context.Context, run *registry.Run, cursor int64) error {
	if cursor >= 0 && cursor <= run.Cursor("") {
		return nil
	}
	seen, err := look(ctx, run, &pb.OutputQuery{Offset: max(cursor, 0)}, 0)
	lost := seen.record.GetOutcome().GetReason() == pb.ExitReason_EXIT_REASON_LOST
	if err == nil && (cursor < 0 || cursor > seen.excerpt.TotalBytes && !lost) {
		err = rpc.Invalid("cursor %d is outside the output, which has %d bytes: pass 0 or a cursor that was returned", cursor, seen.excerpt.TotalBytes)
	}
	return err
}

// awaitText looks until the view gets past the query's offset, the run ends or the time is up.
func awaitText(ctx context.Context, run *registry.Run, query *pb.OutputQuery, until time.Time, budget int, show func(*pb.Excerpt) textview.View) (sight, textview.View, error) {
	for beyond := query.Offset; ; {
		waiting := proto.CloneOf(query)
		waiting.WaitBeyond = new(beyond)
		seen, err := look(ctx, run, waiting, time.Until(until))
		if err != nil {
			return seen, textview.View{}, err
		}
		seen, view := widen(ctx, run, query, seen, budget, show)
		if view.Next > query.Offset || seen.record.Outcome != nil || !time.Now().Before(until) {
			return seen, view, nil
		}
		// All that came is part of a character or of an escape code.
		beyond = seen.excerpt.TotalBytes
	}
}

// awaitMatch returns the text that matched, or nil once the run has ended or the time is up.
func awaitMatch(ctx context.Context, run *registry.Run, cursor int64, pattern *regexp.Regexp, until time.Time) (*string, error) {
	// Output that is there already gets a moment even when the caller does not wait.
	scanUntil := until.Add(time.Second)
	for recent := ""; ; {
		seen, view, err := awaitText(ctx, run, &pb.OutputQuery{Offset: cursor, HeadBytes: scanChunk}, until, 0, sourceOf(run).FirstPage)
		if err != nil {
			return nil, err
		}
		recent, cursor = strings.ReplaceAll(recent+view.Text, "\r\n", "\n"), view.Next
		if at := pattern.FindStringIndex(recent); at != nil {
			return new(fmt.Sprintf("%.*s", maxMatch, recent[at[0]:at[1]])), nil
		}
		if now := time.Now(); now.After(scanUntil) || !view.Truncated && (seen.record.Outcome != nil || now.After(until)) {
			return nil, nil
		}
		if len(recent) > scanOverlap {
			recent = textview.Tail(recent, scanOverlap)
		}
	}
}
