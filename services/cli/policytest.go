package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

// expectations is a file of `reins policy test`.
type expectations struct {
	Agent string        `json:"agent"`
	Allow []expectation `json:"allow"`
	Ask   []expectation `json:"ask"`
	Deny  []expectation `json:"deny"`
}

type expectation struct {
	Command string            `json:"command" strict:"bare"`
	Agent   string            `json:"agent"`
	Node    string            `json:"node"`
	Workdir string            `json:"workdir"`
	Env     map[string]string `json:"env"`
}

func testPolicy() *cobra.Command {
	return &cobra.Command{
		Use: "test FILE", Short: "Check that commands get the verdicts that a file expects", Args: cobra.ExactArgs(1), Annotations: harmless(),
		Long: "Judges each command from this directory, runs none, and exits with 1 if any verdict differs. The file is JSON5:\n\n" +
			`  {allow: ["git status"], ask: ["git push"], deny: [{command: "make deploy", agent: "ci"}]}`,
		RunE: (&caller{lends: true}).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			data, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			var file expectations
			if err := strictjson.DecodeFile(data, &file); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			} else if len(file.Allow)+len(file.Ask)+len(file.Deny) == 0 {
				return fmt.Errorf("%s lists no command under allow, ask or deny", args[0])
			}
			return file.check(ctx, gateway)
		}),
	}
}

func (file expectations) check(ctx context.Context, gateway *client.Client) error {
	lent, err := launch()
	if err != nil {
		return err
	}
	var passed, failed int
	for i, list := range [][]expectation{file.Allow, file.Ask, file.Deny} {
		want := pb.Verdict_VERDICT_ALLOW + pb.Verdict(i)
		for _, e := range list {
			agent, err := identity.ParseName(cmp.Or(e.Agent, file.Agent, identity.DefaultName))
			var got *pb.Judgement
			if err == nil {
				got, err = judge(metadata.AppendToOutgoingContext(ctx, rpc.AgentHeader, agent), gateway,
					&pb.ExecRequest{Command: e.Command, Node: e.Node, Workdir: e.Workdir, Env: e.Env, Envelope: &pb.Envelope{Launch: lent}})
			}
			if got.GetVerdict() == want {
				passed++
				continue
			}
			failed++
			found := "an error: " + runview.OneLine(status.Convert(err).Message(), 1000)
			if err == nil {
				found = strings.TrimSpace(approvalview.Explain(got))
			}
			fmt.Printf("FAIL %s\n  want %s, got %s\n", runview.OneLine(e.Command, 200), approvalview.Verdict(want), found)
		}
	}
	if fmt.Printf("%d passed, %d failed\n", passed, failed); failed > 0 {
		return exitCode(1)
	}
	return nil
}
