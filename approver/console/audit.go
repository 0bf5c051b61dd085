package console

import (
	"context"
	"encoding/hex"
	"strconv"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/rpc"
)

// entry adds to what `reins audit --json` prints the words that its table has.
type entry struct {
	auditentry.Entry
	Who    string `json:"who,omitempty"`
	Result string `json:"result,omitempty"`
	Why    string `json:"why,omitempty"`
}

func entryOf(e *pb.AuditEntry) entry {
	return entry{auditentry.JSON(e), auditentry.Who(e.Actor), auditentry.Result(e), auditentry.Why(e)}
}

func (c call) audit() pb.AuditServiceClient { return pb.NewAuditServiceClient(c.Gateway) }

func listEntries(ctx context.Context, c call) (listed page[entry], err error) {
	filter := &pb.AuditFilter{AgentId: c.query("agent"), RunId: c.query("run"), Host: c.query("host")}
	if wanted := c.query("kind"); wanted != "" {
		if filter.Kinds, err = auditentry.ParseKinds(wanted); err != nil {
			return listed, rpc.Invalid("%v", err)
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
