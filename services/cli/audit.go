package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/asciicast"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

const (
	defaultAuditRows = 50
	auditPage        = 1000
	auditPoll        = 500 * time.Millisecond
)

// moment is a flag's time. It is nil until set.
type moment struct{ at **timestamppb.Timestamp }

func (m moment) Set(text string) error {
	if ago := new(lifetime); ago.Set(text) == nil {
		*m.at = timestamppb.New(time.Now().Add(-ago.AsDuration()))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.at = timestamppb.New(at)
			return nil
		}
	}
	return errors.New(`give an age such as 90m or 7d, or a time such as 2026-03-01 or "2026-03-01 14:30"`)
}

func (moment) Type() string   { return "time" }
func (moment) String() string { return "" }

// auditQuery is what `reins audit` was asked for.
type auditQuery struct {
	filter pb.AuditFilter
	kinds  []string
	// last is 0 for all.
	last           int
	asJSON, follow bool
}

func auditCommand() *cobra.Command {
	var q auditQuery
	cmd := &cobra.Command{
		Use: "audit", Short: "Show who asked for what, who decided, and how it ended", Args: cobra.NoArgs,
		Example: `  reins audit --agent main --since 2h
  reins audit --kind policy,token -f
  reins audit --json > audit.jsonl`,
	}
	cmd.RunE = new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
		for _, text := range q.kinds {
			kinds, err := auditentry.ParseKinds(text)
			if err != nil {
				return err
			}
			q.filter.Kinds = append(q.filter.Kinds, kinds...)
		}
		if q.last < 0 {
			return errors.New("--limit must be a number of entries, or 0 for all")
		} else if q.asJSON && !q.follow && !cmd.Flags().Changed("limit") {
			q.last = 0
		}
		return q.print(ctx, gateway)
	})
	flags := cmd.Flags()
	flags.StringVar(&q.filter.AgentId, "agent", "", "only this agent's")
	flags.StringVar(&q.filter.RunId, "run", "", "only this run's")
	flags.StringVar(&q.filter.ApprovalId, "approval", "", "only this request's, and its run's")
	flags.StringVar(&q.filter.Host, "host", "", "only on gateway, sandbox, node, or the node of this name")
	flags.StringSliceVar(&q.kinds, "kind", nil, "only these kinds, such as run.refused, or families: run, approval, policy, token, certificate, pairing, sandbox, access, log")
	flags.Var(moment{&q.filter.Since}, "since", "only from this time on, or this long ago")
	flags.Var(moment{&q.filter.Until}, "until", "only up to this time")
	flags.IntVarP(&q.last, "limit", "n", defaultAuditRows, "only the latest so many; 0 is all, as is the default with --json")
	flags.BoolVar(&q.asJSON, "json", false, "print JSON Lines")
	flags.BoolVarP(&q.follow, "follow", "f", false, "go on printing new entries")
	cmd.AddCommand(verifyAudit(), castCommand())
	return cmd
}

func (q *auditQuery) page(ctx context.Context, gateway *client.Client, request *pb.ListEntriesRequest) (*pb.ListEntriesResponse, error) {
	request.Filter = &q.filter
	return gateway.Persist(ctx, func() (*pb.ListEntriesResponse, error) { return gateway.Audit.ListEntries(ctx, request) })
}

// latest returns the last entries, oldest first, and the cursor after them.
func (q *auditQuery) latest(ctx context.Context, gateway *client.Client) (entries []*pb.AuditEntry, after int64, err error) {
	for page := (&pb.ListEntriesResponse{More: true}); page.More && len(entries) <= q.last; {
		if page, err = q.page(ctx, gateway, &pb.ListEntriesRequest{Cursor: page.Cursor, Limit: int32(min(q.last-len(entries), auditPage-1) + 1)}); err != nil {
			return nil, 0, err
		}
		entries, after = append(entries, page.Entries...), cmp.Or(after, page.LastSeq)
	}
	if len(entries) > q.last {
		if entries = entries[:q.last]; !q.follow && !q.asJSON {
			notify(fmt.Sprintf("these are the latest %d entries: --limit 0 shows all", q.last))
		}
	}
	slices.Reverse(entries)
	return entries, after, nil
}

func (q *auditQuery) print(ctx context.Context, gateway *client.Client) (err error) {
	out := bufio.NewWriter(os.Stdout)
	var table auditTable
	page := &pb.ListEntriesResponse{More: q.last == 0}
	if q.last > 0 {
		if page.Entries, page.Cursor, err = q.latest(ctx, gateway); err != nil {
			return err
		}
	}
	for {
		if q.asJSON {
			for _, entry := range page.Entries {
				_ = runview.JSONLine(out, auditentry.JSON(entry)) // Flush reports it
			}
		} else if len(page.Entries) > 0 || !page.More {
			table.print(out, page.Entries)
		}
		if err := out.Flush(); err != nil || !page.More && !q.follow {
			return err
		} else if !page.More {
			time.Sleep(auditPoll)
		}
		if page, err = q.page(ctx, gateway, &pb.ListEntriesRequest{OldestFirst: true, Cursor: page.Cursor, Limit: auditPage}); err != nil {
			return err
		}
	}
}

// auditTable prints as entries come, so its columns only ever grow.
type auditTable struct{ widths []int }

func (t *auditTable) print(out io.Writer, entries []*pb.AuditEntry) {
	var rows [][]string
	if t.widths == nil {
		rows = [][]string{{"SEQ", "TIME", "KIND", "WHO", "AGENT", "HOST", "RUN", "WHAT"}}
		t.widths = make([]int, len(rows[0])-1)
	}
	for _, entry := range entries {
		rows = append(rows, []string{
			strconv.FormatInt(entry.Seq, 10), entry.Time.AsTime().Local().Format(time.DateTime), auditentry.Kind(entry.Kind),
			auditentry.Who(entry.Actor), entry.AgentId, entry.Host, entry.RunId, runview.OneLine(auditentry.Summary(entry, 200), 600),
		})
	}
	for _, row := range rows {
		for i := range t.widths {
			row[i] = cmp.Or(runview.OneLine(row[i], 60), "-")
			t.widths[i] = max(t.widths[i], len(row[i]))
		}
	}
	for _, row := range rows {
		for i, width := range t.widths {
			fmt.Fprintf(out, "%-*s  ", width, row[i])
		}
		fmt.Fprintln(out, row[len(t.widths)])
	}
}

type verification struct {
	Intact   bool           `json:"intact"`
	Checked  int64          `json:"checked"`
	FirstSeq int64          `json:"firstSeq"`
	Head     string         `json:"head"`
	Problems []chainProblem `json:"problems"`
}

type chainProblem struct {
	Seq  int64  `json:"seq"`
	Text string `json:"text"`
}

func parseHead(text string) (*pb.AuditHead, error) {
	number, digits, _ := strings.Cut(strings.TrimSpace(text), ":")
	seq, seqErr := strconv.ParseInt(number, 10, 64)
	hash, hashErr := hex.DecodeString(digits)
	if seqErr != nil || hashErr != nil || seq < 0 || seq > 0 && len(hash) != 32 {
		return nil, errors.New("--head takes NUMBER:HASH, whole, as `reins audit verify` printed it")
	}
	return &pb.AuditHead{Seq: seq, Hash: hash}, nil
}

func verifyAudit() *cobra.Command {
	var kept string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "verify", Short: "Check that no entry was changed, removed or moved, and print the head to keep", Args: cobra.NoArgs,
		Example: `  reins audit verify
  reins audit verify --head "$(cat last-head)"`,
	}
	cmd.RunE = new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) (err error) {
		request := &pb.VerifyLogRequest{}
		if cmd.Flags().Changed("head") {
			if request.Kept, err = parseHead(kept); err != nil {
				return err
			}
		}
		state, err := gateway.Audit.VerifyLog(ctx, request)
		if err != nil {
			return err
		}
		result := verification{len(state.Problems) == 0, state.Checked, state.FirstSeq, fmt.Sprintf("%d:%x", state.Head.GetSeq(), state.Head.GetHash()), []chainProblem{}}
		text := fmt.Sprintf("The log is intact: %d entries, from number %d on.\nhead %s\n", result.Checked, result.FirstSeq, result.Head)
		if !result.Intact {
			text = "The log has been tampered with or damaged:\n"
		}
		for _, problem := range state.Problems {
			result.Problems, text = append(result.Problems, chainProblem{problem.Seq, problem.Text}), text+"  "+runview.OneLine(problem.Text, 500)+"\n"
		}
		if asJSON {
			err = printJSON(result)
		} else {
			_, err = fmt.Print(text)
		}
		if err == nil && !result.Intact {
			err = exitCode(1)
		}
		return err
	})
	cmd.Flags().StringVar(&kept, "head", "", "a head printed earlier, which shows if the whole log was replaced by an older copy")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func castCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cast RUN", Short: "Print a terminal session as an asciicast", Args: cobra.ExactArgs(1),
		Example: "  reins audit cast RUN > session.cast && asciinema play session.cast",
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			recording, err := gateway.History.GetRecording(ctx, &pb.GetRecordingRequest{RunId: args[0]})
			if err != nil {
				return err
			}
			out := bufio.NewWriter(os.Stdout)
			return cmp.Or(asciicast.Write(out, recording), out.Flush())
		}),
	}
}
