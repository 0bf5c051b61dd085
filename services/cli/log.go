package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

const (
	defaultLogLines = 200
	logPageChars    = 200000
	followWaitMs    = 60000
)

type logOptions struct {
	offset, limit *int64
	follow        bool
}

func (o *processOptions) log() *cobra.Command {
	var options logOptions
	cmd := &cobra.Command{
		Use: "log SESSION", Short: "Print a run's output, without disturbing the agent's polls",
		Example: "  reins process log --offset 0 SESSION > all.txt\n  reins process log -f SESSION",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: o.completeSession,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			if o.json {
				return errors.New("log prints text: for JSON use `reins call --json process`")
			}
			return options.print(ctx, gateway, args[0])
		}),
	}
	offset := cmd.Flags().Int64("offset", 0, "the first line, from 0")
	limit := cmd.Flags().Int64P("limit", "n", 0, "the number of lines; alone, the last ones (default: the last 200)")
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on printing until the run ends")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		options.offset, options.limit = ifGiven(cmd, "offset", *offset), ifGiven(cmd, "limit", *limit)
	}
	return cmd
}

// print fetches as many pages as the lines need.
func (o logOptions) print(ctx context.Context, gateway *client.Client, id string) error {
	fetch := func(request *pb.LogRequest) (*pb.LogResponse, error) {
		request.SessionId, request.MaxOutputChars = id, logPageChars
		return gateway.Persist(ctx, func() (*pb.LogResponse, error) { return gateway.Process.Log(ctx, request) })
	}
	page, err := fetch(&pb.LogRequest{Offset: o.offset, Limit: o.limit})
	linesLeft := int64(math.MaxInt64)
	if o.offset != nil && o.limit != nil {
		linesLeft = *o.limit
	} else if o.offset == nil && page.GetTruncated() {
		// The last lines are more than a page, so read them from their start.
		wanted := *cmp.Or(o.limit, new(int64(defaultLogLines)))
		page, err = fetch(&pb.LogRequest{Offset: new(max(0, page.TotalLines-wanted))})
	}
	for end := page.GetRun().GetTotalBytes(); err == nil; {
		if page.DroppedBytes > 0 {
			notify(fmt.Sprintf("%d bytes here are no longer stored", page.DroppedBytes))
		}
		text := firstLines(page.Output, &linesLeft)
		if _, err := os.Stdout.WriteString(text); err != nil || linesLeft == 0 {
			return err
		}
		next := &pb.LogRequest{Cursor: &page.Cursor}
		switch {
		case o.follow && !runview.Ended(page.Run):
			next.TimeoutMs = followWaitMs
		case o.follow && !page.Truncated:
			notify(runview.Summary(page.Run))
			return nil
		case !page.Truncated || !o.follow && page.Cursor >= end:
			return nil
		}
		page, err = fetch(next)
	}
	return err
}

// firstLines returns at most *left lines of text, and counts them off.
func firstLines(text string, left *int64) string {
	end := 0
	for line := range strings.Lines(text) {
		if *left == 0 {
			break
		}
		if end += len(line); strings.HasSuffix(line, "\n") {
			*left--
		}
	}
	return text[:end]
}
