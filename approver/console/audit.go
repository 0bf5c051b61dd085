package console

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/rpc"
)

type entry struct {
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Actor   string    `json:"actor,omitempty"`
	Channel string    `json:"channel,omitempty"`
	AgentID string    `json:"agentId,omitempty"`
	RunID   string    `json:"runId,omitempty"`
	Host    string    `json:"host,omitempty"`
	Command string    `json:"command,omitempty"`
	Target  string    `json:"target,omitempty"`
	Summary string    `json:"summary,omitempty"`
	Changes []string  `json:"changes,omitempty"`
}

func entryOf(e *pb.AuditEntry) entry {
	return entry{
		e.Seq, moment(e.Time), auditentry.Kind(e.Kind), e.Actor.GetId(), e.Actor.GetChannel(), e.AgentId, e.RunId, e.Host,
		approvalview.Visible(e.Command), e.Target, cmp.Or(e.Detail, grounds(e.Ruling)), e.Changes,
	}
}

func (c call) audit() pb.AuditServiceClient { return pb.NewAuditServiceClient(c.Gateway) }

func listEntries(ctx context.Context, c call) (listed page[entry], err error) {
	filter := &pb.AuditFilter{AgentId: c.query("agent"), RunId: c.query("run"), Host: c.query("host")}
	if wanted := c.query("kind"); wanted != "" {
		for _, number := range slices.Sorted(maps.Keys(pb.AuditKind_name)) {
			if kind := pb.AuditKind(number); strings.HasPrefix(auditentry.Kind(kind)+".", wanted+".") {
				filter.Kinds = append(filter.Kinds, kind)
			}
		}
		if len(filter.Kinds) == 0 {
			return listed, rpc.Invalid("there is no kind of entry %.40q", wanted)
		}
	}
	cursor, err := c.cursor()
	if err != nil {
		return listed, err
	}
	found, err := c.audit().ListEntries(ctx, &pb.ListEntriesRequest{Filter: filter, Cursor: cursor})
	if listed.Rows = each(found.GetEntries(), entryOf); found.GetMore() {
		listed.Cursor = strconv.FormatInt(found.Cursor, 10)
	}
	return listed, err
}

type verification struct {
	Checked  int64  `json:"checked"`
	HeadSeq  int64  `json:"headSeq"`
	HeadHash string `json:"headHash"`
	Problems []flaw `json:"problems"`
}

type flaw struct {
	Seq  int64  `json:"seq"`
	Text string `json:"text"`
}

func verifyLog(ctx context.Context, c call) (verification, error) {
	result, err := c.audit().VerifyLog(ctx, &pb.VerifyLogRequest{})
	problems := each(result.GetProblems(), func(p *pb.VerifyLogResponse_Problem) flaw { return flaw{p.Seq, p.Text} })
	return verification{result.GetChecked(), result.GetHead().GetSeq(), hex.EncodeToString(result.GetHead().GetHash()), problems}, err
}
