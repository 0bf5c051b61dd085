package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/sandbox"
)

func sandboxFlag(cmd *cobra.Command, wanted *bool) {
	cmd.Flags().BoolVar(wanted, "sandbox", false, "run in a sandbox that has this directory as its workspace, and no network but sandbox.allowHosts")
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

// realWorkdir is this directory as a sandbox's workspace would be named, or "".
func realWorkdir() string {
	dir, err := os.Getwd()
	if err == nil {
		dir, _ = filepath.EvalSymlinks(dir)
	}
	return dir
}

func sandboxCommand() *cobra.Command {
	return group("sandbox", "See, reach and restart sandboxes", "  reins sandbox explain\n  reins sandbox forward 3000", listSandboxes(), explainSandbox(), forwardCommand(), recreateSandboxes(), trustFolder())
}

// jsonOf has every field, under the API's names.
func jsonOf(message proto.Message) json.RawMessage {
	text, _ := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message) // It came by gRPC, so its strings are valid.
	return text
}

func listSandboxes() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the running sandboxes", Args: cobra.NoArgs,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			response, err := gateway.Sandboxes.ListSandboxes(ctx, &pb.ListSandboxesRequest{})
			if err != nil {
				return err
			}
			boxes, rows := []json.RawMessage{}, [][]string{{"ID", "FOR", "BACKEND", "ACCESS", "RUNNING", "WORKSPACE"}}
			for _, box := range response.Sandboxes {
				boxes, rows = append(boxes, jsonOf(box)), append(rows, []string{box.Id, box.Owner, box.Backend, box.WorkspaceAccess, fmt.Sprint(box.Running), box.Workspace})
			}
			if asJSON {
				return printJSON(boxes)
			}
			return printTable(rows)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func recreateSandboxes() *cobra.Command {
	var request pb.RecreateRequest
	cmd := &cobra.Command{
		Use: "recreate ID | --all", Short: "End a sandbox and its commands; the next command starts it afresh, with the same files", Args: cobra.MaximumNArgs(1),
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			request.Id = strings.Join(args, "")
			_, err := gateway.Sandboxes.Recreate(ctx, &request)
			return err
		}),
	}
	cmd.Flags().BoolVar(&request.All, "all", false, "every sandbox")
	return cmd
}

func trustFolder() *cobra.Command {
	return &cobra.Command{
		Use: "trust FOLDER", Short: "Let rules and presets on the host rely again on a folder that a sandbox could write", Args: cobra.ExactArgs(1),
		Long: "Check the folder first, .git and nested repositories too. This ends the sandboxes that can write there, and lasts until another starts.",
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			folder, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			// An absolute path may be one of another machine, or of a deleted folder.
			if target, err := filepath.EvalSymlinks(folder); err == nil {
				folder = target
			} else if !filepath.IsAbs(args[0]) {
				return err
			}
			_, err = gateway.Sandboxes.Trust(ctx, &pb.TrustRequest{Folder: []byte(folder)})
			return err
		}),
	}
}

func explainSandbox() *cobra.Command {
	var who caller
	var request pb.ExplainRequest
	var asJSON, launched bool
	cmd := &cobra.Command{
		Use: "explain", Short: "Say whether a conversation runs in a sandbox, what that is like, and which keys change it", Args: cobra.NoArgs,
		RunE: who.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			if request.SessionKey = who.session; launched {
				if request.LaunchDir = realWorkdir(); request.LaunchDir == "" {
					return errors.New("the current directory is gone")
				}
			}
			response, err := gateway.Sandboxes.Explain(ctx, &request)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(jsonOf(response))
			}
			return printExplanation(response)
		}),
	}
	who.flags(cmd)
	jsonFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.StringVar(&request.Channel, "channel", "", "for a call from this chat channel")
	flags.StringVar(&request.SenderId, "sender", "", "for a call from this sender")
	flags.BoolVar(&request.RequireSandbox, "require-sandbox", false, "for a credential that was made with this flag")
	flags.BoolVar(&launched, "sandbox", false, "for a call with this flag from this directory")
	return cmd
}

func printExplanation(e *pb.ExplainResponse) error {
	yes := map[bool]string{true: "yes", false: "no"}
	place := map[string]string{"": "are refused", "sandbox": "run in a sandbox", "gateway": "run on the gateway's host, with no sandbox", "node": "run on a node, with no sandbox"}[e.Host]
	fmt.Printf("Commands of agent %s in conversation %q %s:\n  %s.\n\n", e.AgentId, e.SessionKey, place, runview.OneLine(e.Reason, 2000))
	heading := "IN ITS SANDBOX"
	if !e.Sandboxed {
		heading = "IN A SANDBOX, IF IT HAD ONE"
	}
	// Values can be long, so they come last.
	rows := [][]string{{heading, "SET BY", "VALUE"}, {"running as", "", cmp.Or(e.SandboxId, "not started")}}
	for _, setting := range e.Settings {
		rows = append(rows, []string{setting.Name, setting.Key, setting.Value})
	}
	for _, mount := range e.Mounts {
		rows = append(rows, []string{mount.Target + map[bool]string{true: " (rw)", false: " (ro)"}[mount.Writable], mount.Key, mount.Source})
	}
	rows = append(rows, []string{"elevated is on", "/elevated", yes[e.Elevated]}, []string{"elevated is allowed", "", yes[e.MayElevate]})
	for _, gate := range e.Gates {
		rows = append(rows, []string{"- " + gate.Name, gate.Key, yes[gate.Open]})
	}
	return printTable(rows)
}
