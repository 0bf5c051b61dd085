package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

// processOptions are shared by the actions.
type processOptions struct {
	caller
	json bool
}

// toolArgs are the arguments of the process tool.
type toolArgs struct {
	Action    string   `json:"action"`
	SessionID string   `json:"sessionId"`
	Timeout   *int64   `json:"timeout,omitempty"`
	WaitFor   string   `json:"waitFor,omitempty"`
	Cursor    *int64   `json:"cursor,omitempty"`
	Signal    string   `json:"signal,omitempty"`
	Literal   string   `json:"literal,omitempty"`
	Hex       []string `json:"hex,omitempty"`
	Keys      []string `json:"keys,omitempty"`
	Text      string   `json:"text,omitempty"`
	Bracketed *bool    `json:"bracketed,omitempty"`
	Cols      *int32   `json:"cols,omitempty"`
	Rows      *int32   `json:"rows,omitempty"`
}

func processCommand() *cobra.Command {
	var o processOptions
	cmd := group("process", "Follow and steer sessions", `  reins process list
  reins process log -f SESSION
  reins process poll SESSION --wait-for 'listening on \d+' --timeout 30s`,
		o.list(), o.poll(), o.log(), o.write(), o.kill(), o.events(), o.attach(), o.sendKeys(), o.resize(),
		o.paste("submit", "Type a line and press Enter"), o.paste("paste", "Paste text into a terminal"),
		o.action("screen", "Print what a session's terminal shows", &toolArgs{}),
		o.action("clear", "Forget a finished session", &toolArgs{}),
		o.action("remove", "Forget a session, and kill it first if it runs", &toolArgs{}))
	o.agentFlag(cmd)
	jsonFlag(cmd, &o.json)
	return cmd
}

// action is a command that prints what the tool's action of the same name returns.
func (o *processOptions) action(name, short string, args *toolArgs) *cobra.Command {
	return &cobra.Command{
		Use: name + " SESSION", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: o.completeSession,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, words []string) error {
			args.Action, args.SessionID = name, words[0]
			encoded, err := json.Marshal(args)
			if err != nil {
				return err
			}
			response, err := gateway.Invoke(ctx, "process", string(encoded), nil)
			if err != nil {
				return err
			} else if o.json {
				return printJSON(json.RawMessage(response.DetailsJson))
			}
			_, err = fmt.Println(response.Text)
			return err
		}),
	}
}

func (o *processOptions) completeSession(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 || refuseInsideRun(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if gateway, err := client.Connect(cmd.Context(), client.Options{Agent: o.agent, NoStart: true}); err == nil {
		defer gateway.Close()
		response, _ := gateway.Process.List(cmd.Context(), &pb.ListRequest{})
		for _, run := range response.GetSessions() {
			ids = append(ids, cobra.CompletionWithDesc(run.SessionId, runview.OneLine(run.Command, 60)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (o *processOptions) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List an agent's sessions", Args: cobra.NoArgs,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			response, err := gateway.Process.List(ctx, &pb.ListRequest{})
			if err != nil {
				return err
			} else if o.json {
				return printJSON(runview.SessionsOf(response.Sessions))
			}
			rows := [][]string{{"SESSION", "STATUS", "EXIT", "RUNTIME", "COMMAND"}}
			for _, run := range response.Sessions {
				exit := runview.Reason(run)
				if run.ExitCode != nil {
					exit = fmt.Sprint(*run.ExitCode)
				}
				runtime := runview.Duration(time.Duration(run.DurationMs) * time.Millisecond)
				rows = append(rows, []string{run.SessionId, runview.State(run), cmp.Or(exit, "-"), runtime, cmp.Or(run.Title, run.Command)})
			}
			return printTable(rows)
		}),
	}
}

func (o *processOptions) poll() *cobra.Command {
	var args toolArgs
	cmd := o.action("poll", "Print the output since the last poll, by the agent or anyone else", &args)
	timeout := cmd.Flags().Duration("timeout", 0, "how long to wait, such as 10s (default 30s with --wait-for)")
	cursor := cmd.Flags().Int64("cursor", 0, "read from this cursor; 0 is the start")
	cmd.Flags().StringVar(&args.WaitFor, "wait-for", "", "wait for this regular expression")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		args.Timeout, args.Cursor = ifGiven(cmd, "timeout", timeout.Milliseconds()), ifGiven(cmd, "cursor", *cursor)
	}
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if cmd.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func (o *processOptions) kill() *cobra.Command {
	var args toolArgs
	cmd := o.action("kill", "End a session's whole process tree, or signal it", &args)
	cmd.Flags().StringVarP(&args.Signal, "signal", "s", "", "a signal other than TERM")
	return cmd
}

func (o *processOptions) sendKeys() *cobra.Command {
	var args toolArgs
	cmd := o.action("send-keys", "Press keys in a terminal, named as in tmux", &args)
	cmd.Use, cmd.Args, cmd.Example = "send-keys SESSION [KEY...]", cobra.MinimumNArgs(1), "  reins process send-keys SESSION Escape :wq Enter"
	cmd.Flags().StringVarP(&args.Literal, "literal", "l", "", "text to type first")
	cmd.Flags().StringSliceVar(&args.Hex, "hex", nil, "bytes to send before the keys")
	cmd.PreRun = func(_ *cobra.Command, words []string) { args.Keys = words[1:] }
	return cmd
}

func (o *processOptions) paste(name, short string) *cobra.Command {
	var args toolArgs
	cmd := o.action(name, short, &args)
	cmd.Use, cmd.Args = name+" SESSION [TEXT]", cobra.RangeArgs(1, 2)
	bracketed := cmd.Flags().Bool("bracketed", false, "mark it as a paste, or don't (default: as the program asked)")
	cmd.PreRun = func(cmd *cobra.Command, words []string) {
		args.Text, args.Bracketed = strings.Join(words[1:], ""), ifGiven(cmd, "bracketed", *bracketed)
	}
	return cmd
}

func (o *processOptions) resize() *cobra.Command {
	var args toolArgs
	cmd := o.action("resize", "Change the size of a terminal", &args)
	cols, rows := cmd.Flags().Int32("cols", 0, "the width"), cmd.Flags().Int32("rows", 0, "the height")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		args.Cols, args.Rows = ifGiven(cmd, "cols", *cols), ifGiven(cmd, "rows", *rows)
	}
	return cmd
}

func (o *processOptions) write() *cobra.Command {
	var eof bool
	cmd := &cobra.Command{
		Use: "write SESSION [DATA]", Short: "Send data to a session's stdin; - reads it from this one",
		Example: "  reins process write SESSION $'yes\\n'\n  reins process write --eof SESSION - < input.txt",
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: o.completeSession,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			if len(args) == 1 && !eof {
				return errors.New("give data, --eof or both")
			}
			data, err := argumentOrStdin(strings.Join(args[1:], ""))
			if err == nil {
				err = gateway.Write(ctx, &pb.WriteRequest{SessionId: args[0], Data: []byte(data), Eof: eof})
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&eof, "eof", false, "close stdin afterwards")
	return cmd
}

func (o *processOptions) events() *cobra.Command {
	request := &pb.WatchEventsRequest{}
	cmd := &cobra.Command{
		Use: "events", Short: "Print a line for each session that ends", Args: cobra.NoArgs,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			return gateway.Watch(ctx, request, func(event *pb.WatchEventsResponse) error {
				if approval := event.GetApproval(); approval != nil {
					return o.printApproval(event.Cursor, approval)
				} else if event.GetExited() == nil {
					return nil
				}
				return o.printEvent(event.Cursor, event.GetExited())
			})
		}),
	}
	cursor := cmd.Flags().Int64("cursor", 0, "start after this event; 0 is the oldest (default: only new ones)")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { request.Cursor = ifGiven(cmd, "cursor", *cursor) }
	return cmd
}

func (o *processOptions) printEvent(cursor int64, run *pb.Run) error {
	if o.json {
		return runview.JSONLine(os.Stdout, struct {
			Cursor int64  `json:"cursor"`
			Name   string `json:"event"`
			runview.Exit
		}{cursor, "exec.exited", runview.ExitOf(run)})
	}
	_, err := fmt.Printf("%d  %s  %s  %s\n", cursor, run.SessionId, runview.OneLine(run.Command, 60), runview.OneLine(runview.Summary(run), 500))
	return err
}

func (o *processOptions) printApproval(cursor int64, event *pb.ApprovalEvent) error {
	name := approvalview.EventName(event.Resolution)
	if o.json {
		return runview.JSONLine(os.Stdout, struct {
			Cursor int64  `json:"cursor"`
			Name   string `json:"event"`
			approvalview.Event
		}{cursor, name, approvalview.EventOf(event)})
	}
	_, err := fmt.Printf("%d  %s  %s  %s %s\n", cursor, event.Run.RunId, runview.OneLine(event.Run.Command, 60), name, event.Run.ApprovalId)
	return err
}
