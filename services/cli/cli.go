// Package cli is the reins command: a thin door onto the Go client. It links
// no database, so that it starts quickly.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/traceparent"
	"github.com/reins/reins/services/version"
)

// exitCode ends the program without a message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// newRoot returns the program, with at least the commands that the arguments need.
func newRoot(args []string) (root, exec *cobra.Command) {
	root = &cobra.Command{
		Use:   "reins",
		Short: "Run shell commands for AI agents",
		Long: "Reins runs shell commands for AI agents and keeps track of them.\n" +
			"State is in $REINS_HOME (default ~/.reins). A command that needs the services starts them.",
		Example: `  reins exec -- 'echo hello | tr a-z A-Z'
  reins call exec '{"command":"make test","yieldMs":2000}'
  reins token create --agent main`,
		Version: version.String(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	exec = execCommand()
	root.AddCommand(exec)
	// Scripts call exec in loops, and it needs none of the others.
	if len(args) == 0 || args[0] != exec.Name() {
		root.AddCommand(upCommand(), downCommand(), statusCommand(), doctorCommand(), backupCommand(), restoreCommand(), moveDatabaseCommand(),
			copyCommand(), callCommand(), mcpCommand(), processCommand(),
			tokenCommand(), certCommand(), directiveCommand(), approvalsCommand(), approveCommand(), companionCommand(), policyCommand(), importCommand(),
			pairCommand(), nodesCommand(), loginCommand(), consoleCommand(), peopleCommand(), contextCommand(), auditCommand(), sandboxCommand())
	}
	root.SetArgs(args)
	return root, exec
}

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	root, exec := newRoot(args)
	ran, err := root.ExecuteContextC(traceparent.Parse(os.Getenv("TRACEPARENT")).Into(context.Background()))
	if code, silent := errors.AsType[exitCode](err); silent || err == nil {
		return int(code)
	}
	notify(status.Convert(err).Message())
	if ran == exec {
		return failureCode(err)
	}
	return 1
}

// notify writes a message of Reins's own. What it quotes stays text in the terminal.
func notify(message string) {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = runview.OneLine(strings.ReplaceAll(line, "\t", " "), 2000)
	}
	fmt.Fprintln(os.Stderr, "reins: "+strings.Join(lines, "\n"))
}

// group is a command that only holds others.
func group(use, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: example, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			} else if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown action %q: did you mean %q?", args[0], near[0])
			}
			return fmt.Errorf("unknown action %q: see `%s --help`", args[0], cmd.CommandPath())
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// caller is who a command acts as.
type caller struct {
	agent, session string
	// lends says that the command brings its own environment, which the services must not keep.
	lends bool
}

func (who *caller) agentFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&who.agent, "agent", "", "the agent to act as (default main)")
}

func (who *caller) flags(cmd *cobra.Command) {
	who.agentFlag(cmd)
	cmd.PersistentFlags().StringVar(&who.session, "session", identity.DefaultName, "the conversation")
}

func (who *caller) envelope() *pb.Envelope { return &pb.Envelope{SessionKey: who.session} }

// connected makes a command's body out of a function that needs the gateway.
func (who *caller) connected(run func(ctx context.Context, gateway *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := refuseInsideRun(cmd); err != nil {
			return err
		}
		gateway, err := client.Connect(cmd.Context(), client.Options{Agent: who.agent, BareEnv: who.lends})
		if err != nil {
			return err
		}
		defer gateway.Close()
		return run(cmd.Context(), gateway, args)
	}
}

// harmless marks a command that changes nothing and runs nothing, and so may be used inside a run.
func harmless() map[string]string { return map[string]string{"harmless": "true"} }

// refuseInsideRun keeps an agent from borrowing the operator's credentials through this program.
func refuseInsideRun(cmd *cobra.Command) error {
	dir, err := home.Find()
	if err == nil && cmd.Annotations["harmless"] == "" && daemon.InsideRun(dir) {
		return rpc.Denied("`%s` is for the operator, and is refused inside a command that Reins runs", cmd.CommandPath())
	}
	return err
}

func jsonFlag(cmd *cobra.Command, into *bool) {
	cmd.PersistentFlags().BoolVar(into, "json", false, "print JSON")
}

func printJSON[T any](value T) error {
	text, err := runview.JSON(value, "", "  ")
	if err == nil {
		_, err = os.Stdout.Write(append(text, '\n'))
	}
	return err
}

// printTable keeps each cell on its line.
func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = runview.OneLine(cell, 200)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
