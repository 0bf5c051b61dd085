package commands

import (
	"cmp"
	"context"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

const defaultLogLines = 200

// Log returns a page of any run's output, for as long as that is stored.
func (s *Service) Log(ctx context.Context, request *pb.LogRequest) (*pb.LogResponse, error) {
	query, err := logQuery(request)
	if err != nil {
		return nil, err
	}
	c, err := s.processCall(ctx)
	if err != nil {
		return nil, err
	}
	run, err := s.find(ctx, c, request.SessionId)
	if err != nil {
		return nil, err
	}
	if record := run.Record(); record.Outcome != nil && time.Since(record.EndedAt.AsTime()) > c.settings.Limits.OutputRetention {
		return nil, notFound(run.ID, "its output has expired (limits.outputRetentionSeconds)")
	}
	if err := checkCursor(ctx, run, query.Offset); err != nil {
		return nil, err
	}
	show := sourceOf(run).FirstPage
	if query.LastLines != nil {
		show = sourceOf(run).LastPage
	}
	seen, view, err := awaitText(ctx, run, query, time.Now().Add(time.Duration(request.TimeoutMs)*time.Millisecond), int(query.HeadBytes+query.TailBytes), show)
	if err != nil {
		return nil, err
	}
	return &pb.LogResponse{
		Run: seen.describe(), Output: view.Text, TotalLines: seen.excerpt.TotalLines,
		Offset: view.Line, Cursor: view.Next, Truncated: view.Truncated, DroppedBytes: view.Dropped,
	}, nil
}

func logQuery(request *pb.LogRequest) (*pb.OutputQuery, error) {
	if err := cmp.Or(checkMillis("timeout", request.TimeoutMs), checkBudget(request.MaxOutputChars)); err != nil {
		return nil, err
	}
	budget := int64(cmp.Or(request.MaxOutputChars, DefaultOutputChars))
	if request.Limit != nil && request.MaxOutputChars == 0 {
		budget = MaxOutputChars
	}
	switch byLines := request.Offset != nil || request.Limit != nil; {
	case request.GetOffset() < 0:
		return nil, rpc.Invalid("offset is %d: lines count from 0, and limit alone gives the last ones", *request.Offset)
	case request.Limit != nil && *request.Limit < 1:
		return nil, rpc.Invalid("limit is %d: give a number of lines, from 1", *request.Limit)
	case request.GetCursor() != 0 && byLines:
		return nil, rpc.Invalid("give cursor, or offset and limit, not both")
	case request.Cursor != nil && !byLines:
		return &pb.OutputQuery{Offset: *request.Cursor, HeadBytes: budget}, nil
	case request.TimeoutMs != 0:
		return nil, rpc.Invalid("log takes a timeout only with a cursor: use poll to wait")
	case request.Offset != nil:
		return &pb.OutputQuery{FirstLine: request.Offset, LineCount: request.Limit, HeadBytes: budget}, nil
	}
	return &pb.OutputQuery{LastLines: new(cmp.Or(request.GetLimit(), defaultLogLines)), TailBytes: budget}, nil
}
