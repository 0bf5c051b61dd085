package audit

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const (
	defaultPage  = 100
	maxPage      = 1000
	maxPageBytes = 4 << 20
	// A search returns what it has after scanTime, and asks the database for scanBatch rows at a time.
	scanTime  = 40 * time.Millisecond
	scanBatch = 2000
)

// span is the entries after one seq and before another.
type span struct{ after, before int64 }

// ListEntries returns a page.
func (l *Log) ListEntries(ctx context.Context, request *pb.ListEntriesRequest) (*pb.ListEntriesResponse, error) {
	filter, limit := proto.CloneOf(cmp.Or(request.Filter, &pb.AuditFilter{})), int(cmp.Or(request.Limit, defaultPage))
	if limit < 0 || limit > maxPage || request.Cursor < 0 {
		return nil, rpc.Invalid("give a limit of 1 to %d, and a cursor that was returned", maxPage)
	}
	for _, name := range []*string{&filter.AgentId, &filter.RunId, &filter.ApprovalId, &filter.Host} {
		if *name = strings.ToLower(strings.TrimSpace(*name)); strings.ContainsRune(*name, 0) {
			return nil, rpc.Invalid("a filter holds a NUL byte")
		}
	}
	if err := l.catchUp(ctx); err != nil {
		return nil, err
	}
	head, err := l.readEnd(ctx, headEnd)
	if err != nil {
		return nil, err
	}
	left, err := l.narrow(ctx, filter, span{0, head.seq + 1})
	if err != nil {
		return nil, err
	}
	if request.OldestFirst {
		left.after = max(left.after, request.Cursor)
	} else if request.Cursor > 0 {
		left.before = min(left.before, request.Cursor)
	}
	page := &pb.ListEntriesResponse{LastSeq: head.seq}
	deadline, size := time.Now().Add(scanTime), 0
	for scanned := scanBatch; scanned == scanBatch && !page.More; {
		scanned = 0
		err := l.db.Each(ctx, selectPage(filter, left, request.OldestFirst), func(rows *sql.Rows) (bool, error) {
			var hash, encoded sql.RawBytes
			if err := rows.Scan(&page.Cursor, &hash, &encoded); err != nil {
				return false, err
			}
			if entry := match(filter, encoded); entry != nil {
				entry.Seq, entry.Hash = page.Cursor, bytes.Clone(hash)
				page.Entries, size = append(page.Entries, entry), size+len(encoded)
			}
			scanned++
			page.More = len(page.Entries) == limit || size >= maxPageBytes || time.Now().After(deadline)
			return !page.More, nil
		})
		if err != nil {
			return nil, err
		}
		if request.OldestFirst {
			left.after = page.Cursor
		} else {
			left.before = page.Cursor
		}
	}
	if request.OldestFirst && !page.More {
		page.Cursor = max(head.seq, request.Cursor)
	}
	return page, nil
}

// narrow returns the part of the log that a filter's times allow. It also gives the filter the run of its approval.
func (l *Log) narrow(ctx context.Context, filter *pb.AuditFilter, all span) (_ span, err error) {
	if filter.ApprovalId != "" && filter.RunId == "" {
		runs, err := l.db.Query(ctx, store.SQL(`SELECT run_id FROM audit WHERE approval_id = $1 AND approval_id <> '' LIMIT 1`, filter.ApprovalId), store.Value[string])
		if err != nil || len(runs) == 0 {
			return span{}, err
		}
		filter.RunId = runs[0]
	}
	narrowed := all
	if filter.Since != nil {
		if narrowed.after, err = l.lastBefore(ctx, all, filter.Since.AsTime().UnixMilli()); err != nil {
			return span{}, err
		}
	}
	if filter.Until != nil {
		until := filter.Until.AsTime().UnixMilli() + 1
		last, err := l.lastBefore(ctx, all, until+lateAfter)
		if err != nil {
			return span{}, err
		}
		// The sum keeps the planner on the index of late entries.
		late, err := l.db.Query(ctx, store.SQL(`SELECT COALESCE(MAX(seq + 0), 0) FROM audit WHERE late < $1`, until), store.Value[int64])
		if err != nil {
			return span{}, err
		}
		narrowed.before = min(all.before, max(last, late[0])+1)
	}
	return narrowed, nil
}

// lastBefore bisects the log for the last seq whose at is before a time.
func (l *Log) lastBefore(ctx context.Context, within span, at int64) (int64, error) {
	for within.before-within.after > 1 {
		middle := within.after + (within.before-within.after)/2
		found, err := l.db.Query(ctx, store.SQL(`SELECT at FROM audit WHERE seq >= $1 ORDER BY seq LIMIT 1`, middle), store.Value[int64])
		if err != nil {
			return 0, err
		}
		if len(found) > 0 && found[0] < at {
			within.after = middle
		} else {
			within.before = middle
		}
	}
	return within.after, nil
}

// selectPage reads by the best index there is. Match does the rest.
func selectPage(filter *pb.AuditFilter, within span, oldestFirst bool) store.Statement {
	query, args := `SELECT seq, hash, entry FROM audit WHERE seq > $1 AND seq < $2`, []any{within.after, within.before, scanBatch}
	if filter.RunId != "" {
		query, args = query+` AND run_id = $4 AND run_id <> ''`, append(args, filter.RunId)
	} else if len(filter.Kinds) > 0 && slices.Min(filter.Kinds) > pb.AuditKind_AUDIT_KIND_RUN_ENDED {
		query += ` AND kind > 2`
	}
	if oldestFirst {
		return store.SQL(query+` ORDER BY seq LIMIT $3`, args...)
	}
	return store.SQL(query+` ORDER BY seq DESC LIMIT $3`, args...)
}

// match returns the entry if the filter chooses it.
func match(filter *pb.AuditFilter, encoded []byte) *pb.AuditEntry {
	// Most are ruled out without being decoded.
	if !bytes.Contains(encoded, []byte(filter.AgentId)) || !bytes.Contains(encoded, []byte(filter.Host)) {
		return nil
	}
	entry := &pb.AuditEntry{}
	if proto.Unmarshal(encoded, entry) != nil {
		entry = damage("this entry can't be read: see `reins audit verify`")
	}
	switch {
	case filter.AgentId != "" && entry.AgentId != filter.AgentId,
		filter.ApprovalId != "" && entry.ApprovalId != "" && entry.ApprovalId != filter.ApprovalId,
		len(filter.Kinds) > 0 && !slices.Contains(filter.Kinds, entry.Kind),
		!auditentry.IsHost(entry.Host, filter.Host), !auditentry.Within(entry.Time, filter.Since, filter.Until):
		return nil
	}
	return entry
}
