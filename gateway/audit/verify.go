package audit

import (
	"bytes"
	"context"
	"fmt"

	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	maxProblems = 100
	verifyBatch = 5000
)

// check is a walk along the chain.
type check struct {
	*pb.VerifyLogResponse
	kept *pb.AuditHead
	// last has no hash after an entry that was wrong, so that one fault is one problem.
	last link
}

func (c *check) report(seq int64, format string, args ...any) {
	if len(c.Problems) < maxProblems {
		c.Problems = append(c.Problems, &pb.VerifyLogResponse_Problem{Seq: seq, Text: fmt.Sprintf(format, args...)})
	}
}

// VerifyLog checks every entry, and both ends of the chain.
func (l *Log) VerifyLog(ctx context.Context, request *pb.VerifyLogRequest) (*pb.VerifyLogResponse, error) {
	if err := l.catchUp(ctx); err != nil {
		return nil, err
	}
	head, err := l.readEnd(ctx, headEnd)
	if err != nil {
		return nil, err
	}
	for {
		start, err := l.readEnd(ctx, startEnd)
		if err != nil {
			return nil, err
		}
		c := &check{VerifyLogResponse: &pb.VerifyLogResponse{FirstSeq: start.seq + 1, Head: &pb.AuditHead{Seq: head.seq, Hash: head.hash}}, kept: request.Kept}
		if err := l.check(ctx, c, start, head); err != nil || len(c.Problems) == 0 {
			return c.VerifyLogResponse, err
		}
		// Retention may have removed entries from under the walk.
		if now, err := l.readEnd(ctx, startEnd); err != nil || now.seq == start.seq {
			return c.VerifyLogResponse, err
		}
	}
}

func (l *Log) check(ctx context.Context, c *check, start, head end) error {
	if start.forged {
		c.report(0, "the record of what retention removed was changed, or made with another key")
	}
	if c.kept != nil && c.kept.Seq > head.seq {
		c.report(c.kept.Seq, "the log ends at entry %d, before the head that was kept: it was cut or replaced", head.seq)
	} else if c.kept != nil && c.kept.Seq > 0 && c.kept.Seq < start.seq {
		c.report(c.kept.Seq, "retention has removed entry %d, so the head that was kept proves nothing: use a newer one", c.kept.Seq)
	}
	c.reach(start.link)
	// Readers would show a row from before the start.
	err := l.walk(ctx, -1<<63, 1, func(r row) bool {
		if r.seq <= start.seq {
			c.report(r.seq, "entry %d was added before the start of the log", r.seq)
		}
		return false
	})
	for from := int64(-1); err == nil && from != c.last.seq && c.last.seq < head.seq; {
		from = c.last.seq
		err = l.walk(ctx, from, verifyBatch, func(r row) bool {
			if r.seq <= head.seq {
				c.visit(r, l.open(r))
			}
			return r.seq < head.seq
		})
	}
	c.missing(head.seq + 1)
	if c.last.seq == head.seq && c.last.hash != nil && !bytes.Equal(c.last.hash, head.hash) {
		c.report(head.seq, "entry %d is not the one that the log ended with", head.seq)
	}
	return err
}

// missing reports the entries that should come before next.
func (c *check) missing(next int64) {
	switch first := c.last.seq + 1; {
	case first == next-1:
		c.report(first, "entry %d was removed", first)
	case first < next:
		c.report(first, "entries %d to %d were removed", first, next-1)
	default:
		return
	}
	c.last.hash = nil
}

func (c *check) visit(r row, entry *pb.AuditEntry) {
	c.Checked++
	switch c.missing(r.seq); {
	case entry != nil && entry.Seq != r.seq:
		c.report(r.seq, "entry %d was moved to the place of entry %d", entry.Seq, r.seq)
		r.hash = nil
	case entry == nil || indexOf(entry, r.at) != r.index:
		c.report(r.seq, "entry %d was changed", r.seq)
		r.hash = nil
	case entry.Kind == pb.AuditKind_AUDIT_KIND_LOG_DAMAGED:
		c.report(r.seq, "entry %d says that %s", r.seq, entry.Detail)
	case c.last.hash != nil && !bytes.Equal(entry.PreviousHash, c.last.hash):
		c.report(r.seq, "entry %d does not follow entry %d: one of them is from another log", r.seq, c.last.seq)
	}
	c.reach(r.link)
}

func (c *check) reach(place link) {
	if c.last = place; c.kept != nil && c.kept.Seq == place.seq && place.hash != nil && !bytes.Equal(c.kept.Hash, place.hash) {
		c.report(place.seq, "entry %d is not the head that was kept: the log was replaced", place.seq)
	}
}
