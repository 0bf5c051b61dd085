package output

import (
	"context"
	"errors"
	"slices"
	"sort"

	pb "github.com/reins/reins/proto/reins/v1"
)

// ErrDropped tells a lossless reader that it came back too late.
var ErrDropped = errors.New("the output from that offset is no longer stored")

// Read answers a query. Only its wait depends on ctx.
func (l *Log) Read(ctx context.Context, query *pb.OutputQuery) (*pb.Excerpt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if query.Lossless {
		l.consumed = min(query.Offset, l.index.Total)
		l.confirmed = l.consumed - max(query.Unconfirmed, 0)
		l.announce()
	}
	for query.WaitBeyond != nil && l.index.Total <= *query.WaitBeyond && !l.complete && (query.Unconfirmed == 0 || l.room() > 0) {
		changed := l.nextChange()
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		l.mu.Lock()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return l.read(query)
}

func (l *Log) read(query *pb.OutputQuery) (*pb.Excerpt, error) {
	excerpt := &pb.Excerpt{TotalBytes: l.index.Total, TotalLines: l.totalLines(), Complete: l.complete}
	var err error
	if excerpt.Start, excerpt.End, err = l.selection(query); err != nil {
		return nil, err
	}
	for _, bounds := range l.spanBounds(excerpt.Start, excerpt.End, query.HeadBytes, query.TailBytes) {
		span := &pb.Excerpt_Span{Offset: bounds.from}
		if span.Data, err = l.bytesIn(bounds.from, bounds.to); err == nil && !query.Lossless {
			span.Line, err = l.lineAt(bounds.from)
		}
		if err != nil {
			return nil, err
		}
		excerpt.Spans = append(excerpt.Spans, span)
	}
	if query.Lossless && excerpt.Start < excerpt.End {
		err = l.addStreams(excerpt)
	} else if excerpt.EndLine = excerpt.TotalLines; len(excerpt.Spans) == 0 && excerpt.End < excerpt.TotalBytes {
		excerpt.EndLine, err = l.lineAt(excerpt.End)
	}
	return excerpt, err
}

func (l *Log) selection(query *pb.OutputQuery) (start, end int64, err error) {
	gapFrom, gapTo := l.gap()
	end = l.index.Total
	switch {
	case query.LastLines != nil:
		start, err = l.lineStart(l.totalLines()-*query.LastLines, gapFrom)
	case query.FirstLine != nil:
		start, err = l.lineStart(*query.FirstLine, gapFrom)
		if err == nil && query.LineCount != nil && *query.LineCount < l.totalLines()-*query.FirstLine {
			end, err = l.lineStart(*query.FirstLine+*query.LineCount, gapTo)
		}
	default:
		start = min(max(query.Offset, 0), end)
	}
	return start, end, err
}

type bounds struct{ from, to int64 }

// spanBounds picks the first and the last stored bytes of a selection.
func (l *Log) spanBounds(start, end, headBytes, tailBytes int64) []bounds {
	gapFrom, gapTo := l.gap()
	if start >= gapFrom {
		start = max(start, gapTo)
	}
	if end <= gapTo {
		end = min(end, gapFrom)
	}
	head := bounds{start, min(end, start+headBytes)}
	if start < gapFrom {
		head.to = min(head.to, gapFrom)
	}
	tail := bounds{max(end-tailBytes, head.to, start), end}
	if end > gapTo {
		tail.from = max(tail.from, gapTo)
	}
	if head.to == tail.from {
		head.to, tail.from = end, end
	}
	return slices.DeleteFunc([]bounds{head, tail}, func(b bounds) bool { return b.from >= b.to })
}

func (l *Log) addStreams(excerpt *pb.Excerpt) error {
	x := l.index
	if len(excerpt.Spans) == 0 || excerpt.Spans[0].Offset != excerpt.Start || excerpt.Start < x.SwitchesFrom {
		return ErrDropped
	}
	after := func(offset int64) int {
		return sort.Search(len(x.Switches), func(i int) bool { return x.Switches[i] > offset })
	}
	first := after(excerpt.Start)
	excerpt.StartsInStderr = first%2 == 1
	excerpt.Switches = slices.Clone(x.Switches[first:after(SpanEnd(excerpt.Spans[0])-1)])
	return nil
}

// SpanEnd returns the offset after a span.
func SpanEnd(span *pb.Excerpt_Span) int64 { return span.Offset + int64(len(span.Data)) }
