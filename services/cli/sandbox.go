package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

func sandboxFlag(cmd *cobra.Command, wanted *bool) {
	cmd.Flags().BoolVar(wanted, "sandbox", false, "run in a sandbox that has this directory as its workspace, and no network")
}

func requireSandboxFlag(cmd *cobra.Command, required *bool) {
	cmd.Flags().BoolVar(required, "require-sandbox", false, "keep the agent's commands in a sandbox, whatever the settings say")
}

// sandboxed makes a launch ask for its directory's sandbox, and lends git's idea of the author.
func sandboxed(lent *pb.Launch) error {
	if lent == nil {
		return errors.New("--sandbox works only on the gateway's machine: set sandbox.mode there")
	}
	var author [][]byte
	for key, part := range map[string]string{"user.name": "NAME", "user.email": "EMAIL"} {
		// Reading a setting runs nothing that the project may have configured.
		if value, err := exec.Command(sandbox.SystemProgram("git"), "config", key).Output(); err == nil {
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				if name := "GIT_" + role + "_" + part; os.Getenv(name) == "" {
					author = append(author, []byte(name+"="+strings.TrimSpace(string(value))))
				}
			}
		}
	}
	dir, err := filepath.EvalSymlinks(string(lent.Dir))
	lent.Sandbox, lent.Dir, lent.Env = true, []byte(dir), append(author, lent.Env...)
	return err
}

func runningSandboxes(dir home.Dir) []sandbox.Record {
	return slices.DeleteFunc(sandbox.List(dir), func(record sandbox.Record) bool { return !record.Alive() })
}

func sandboxCommand() *cobra.Command {
	var asJSON, all bool
	list := &cobra.Command{
		Use: "list", Short: "List the running sandboxes", Args: cobra.NoArgs,
		RunE: inHome(func(_ context.Context, dir home.Dir) error {
			records := runningSandboxes(dir)
			if err := onlyLocal("sandboxes are listed"); err != nil {
				return err
			} else if asJSON {
				return printJSON(records)
			}
			rows := [][]string{{"ID", "FOR", "ACCESS", "PID", "WORKSPACE"}}
			for _, record := range records {
				rows = append(rows, []string{record.ID, record.Owner, record.WorkspaceAccess, fmt.Sprint(record.Pid), record.Workspace})
			}
			return printTable(rows)
		}),
	}
	jsonFlag(list, &asJSON)
	recreate := &cobra.Command{
		Use: "recreate ID | --all", Short: "End a sandbox and its commands; the next command starts it afresh, with the same files", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return inHome(func(ctx context.Context, dir home.Dir) error {
				chosen := slices.DeleteFunc(runningSandboxes(dir), func(record sandbox.Record) bool { return !all && !slices.Contains(args, record.ID) })
				if err := onlyLocal("sandboxes are recreated"); err != nil {
					return err
				} else if all == (len(args) > 0) || len(chosen) < len(args) {
					return errors.New("give --all, or an id from `reins sandbox list`")
				}
				return sandbox.StopAll(ctx, dir, chosen)
			})(cmd, args)
		},
	}
	recreate.Flags().BoolVar(&all, "all", false, "every sandbox")
	return group("sandbox", "See and restart sandboxes", list, recreate)
}
