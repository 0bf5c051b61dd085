package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

const (
	// A page starts with this much of what a run has written.
	shownOutputBytes = 256 << 10
	// After twice that it gets a rest, and then skips ahead, so that no flood can freeze it.
	floodRest = time.Second
)

var errFlood = errors.New("the output comes faster than a page can show it")

type run struct {
	runview.Details
	Command    string    `json:"command"`
	AgentID    string    `json:"agentId"`
	SessionKey string    `json:"sessionKey"`
	EnvNames   []string  `json:"envNames,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	Ruling     string    `json:"ruling,omitempty"`
	// Approval completes the sentence "its request ...".
	Approval string `json:"approval,omitempty"`
	// Ending is set for a run that did not exit by itself.
	Ending string `json:"ending,omitempty"`
}

func runOf(details *pb.RunDetails) run {
	record := details.Run
	shown := run{
		Details: runview.DetailsOf(record), Command: approvalview.Visible(record.Command), AgentID: details.AgentId, SessionKey: record.SessionKey,
		EnvNames: details.EnvNames, CreatedAt: moment(details.CreatedAt), Ruling: auditentry.Why(&pb.AuditEntry{Ruling: details.Ruling}),
	}
	shown.Host = details.Host
	if details.Resolution != nil {
		shown.Approval = approvalview.Standing(&pb.Approval{Resolution: details.Resolution})
	}
	if runview.Ended(record) && record.ExitReason != pb.ExitReason_EXIT_REASON_EXIT {
		shown.Ending = runview.Summary(record)
	}
	return shown
}

func (c call) history() pb.HistoryServiceClient { return pb.NewHistoryServiceClient(c.Gateway) }

func searchRuns(ctx context.Context, c call) (page[run], error) {
	status, err := enum[pb.RunStatus]("run status", c.query("status"), pb.RunStatus_value)
	if err != nil {
		return page[run]{}, err
	}
	found, err := c.history().SearchRuns(ctx, &pb.SearchRunsRequest{
		Text: c.query("text"), AgentId: c.query("agent"), SessionKey: c.query("session"), Host: c.query("host"), Status: status, Cursor: c.query("cursor"),
	})
	return page[run]{each(found.GetRuns(), runOf), found.GetCursor(), moment(found.GetSearchedTo())}, err
}

func getRun(ctx context.Context, c call) (run, error) {
	found, err := c.history().GetRun(ctx, &pb.GetRunRequest{RunId: c.id()})
	if err != nil {
		return run{}, err
	}
	return runOf(found.Run), nil
}

type output struct {
	Text         string `json:"text"`
	Cursor       int64  `json:"cursor"`
	SkippedBytes int64  `json:"skippedBytes,omitempty"`
}

func watchOutput(ctx context.Context, c call, to *events) error {
	cursor, err := c.cursor()
	if err != nil {
		return err
	}
	burst := func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		from, err := c.history().WatchOutput(ctx, &pb.WatchOutputRequest{RunId: c.id(), Cursor: cursor, TailBytes: shownOutputBytes})
		if err != nil {
			return err
		}
		sent := 0
		return receive(from, func(next *pb.WatchOutputResponse) error {
			if sent > 2*shownOutputBytes {
				return errFlood
			}
			cursor, sent = next.Cursor, sent+len(next.Text)
			return to.send("output", output{next.Text, next.Cursor, next.SkippedBytes})
		})
	}
	if err := to.send("start", done{}); err != nil {
		return err
	}
	for {
		if err := burst(); !errors.Is(err, errFlood) {
			return err
		}
		select {
		case <-time.After(floodRest):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// downloadText sends all that is stored of a finished run's output.
func downloadText(ctx context.Context, c call) error {
	now, err := getRun(ctx, c)
	if err != nil {
		return err
	} else if now.ExitReason == nil {
		return rpc.Conflict("the run has not ended yet")
	}
	from, err := c.history().WatchOutput(ctx, &pb.WatchOutputRequest{RunId: c.id()})
	if err != nil {
		return err
	}
	return c.download("text/plain; charset=utf-8", func(file io.Writer) error {
		return receive(from, func(next *pb.WatchOutputResponse) error {
			if next.SkippedBytes > 0 {
				next.Text = fmt.Sprintf("\n[%d bytes are no longer stored]\n%s", next.SkippedBytes, next.Text)
			}
			_, err := io.WriteString(file, next.Text)
			return err
		})
	})
}

func stopRun(ctx context.Context, c call) (done, error) {
	_, err := c.history().StopRun(ctx, &pb.StopRunRequest{RunId: c.id()})
	return done{}, err
}

type conversation struct {
	AgentID    string `json:"agentId"`
	SessionKey string `json:"sessionKey"`
}

type agent struct {
	AgentID string `json:"agentId"`
}

type stopped struct {
	Stopped int32 `json:"stopped"`
	Spared  int32 `json:"spared,omitempty"`
}

func stopConversation(ctx context.Context, c call, which conversation) (stopped, error) {
	result, err := c.history().StopConversation(ctx, &pb.StopConversationRequest{AgentId: which.AgentID, SessionKey: which.SessionKey})
	return stopped{result.GetStopped(), result.GetSpared()}, err
}

func stopAgent(ctx context.Context, c call, which agent) (stopped, error) {
	result, err := c.history().StopAgent(ctx, &pb.StopAgentRequest{AgentId: strings.TrimSpace(which.AgentID)})
	return stopped{Stopped: result.GetStopped()}, err
}
