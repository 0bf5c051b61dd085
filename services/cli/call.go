package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/runview"
)

func callCommand() *cobra.Command {
	var who caller
	var asJSON bool
	var key string
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call a tool as a model would",
		Long:  "Calls a tool and prints the text that a model would read. With - for JSON, the arguments come from stdin.",
		Example: `  reins call exec '{"command":"sleep 60","background":true}'
  reins call --json process '{"action":"list"}'`,
		Args: cobra.RangeArgs(1, 2),
		RunE: who.connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			arguments, err := argumentOrStdin(strings.Join(args[1:], ""))
			if err != nil {
				return err
			} else if !utf8.ValidString(arguments) {
				return errors.New("the arguments are not UTF-8")
			}
			envelope := who.envelope()
			envelope.IdempotencyKey = key
			response, err := gateway.Invoke(ctx, args[0], strings.TrimPrefix(arguments, "\uFEFF"), envelope)
			if err != nil {
				return err
			} else if !asJSON {
				_, err = fmt.Println(response.Text)
				return err
			}
			return printJSON(runview.NewToolResult(response.Text, json.RawMessage(response.DetailsJson)))
		}),
	}
	who.flags(cmd)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().StringVar(&key, "idempotency-key", "", "a repeat with this key returns the first run")
	return cmd
}

func argumentOrStdin(argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	data, err := io.ReadAll(os.Stdin)
	return string(data), err
}

func directiveCommand() *cobra.Command {
	var who caller
	var requestID string
	toGateway := who.connected(func(ctx context.Context, gateway *client.Client, args []string) error {
		response, err := gateway.Admin.Directive(ctx, &pb.DirectiveRequest{SessionKey: who.session, RequestId: requestID, Text: strings.Join(args, " ")})
		if err == nil {
			_, err = fmt.Println(approvalview.Visible(response.Text))
		}
		return err
	})
	cmd := &cobra.Command{
		Use: "directive TEXT", Short: "Apply a chat directive to a conversation", Args: cobra.MinimumNArgs(1),
		Long: `/stop                     ends its foreground and yielded commands and its pending approvals
/exec host= node=         places its commands
/exec worker=NODE|off     places it on a node, with background work, terminals and patches
/exec security= ask=      tightens its policy; with no value, undoes that
/exec                     shows the result
/approve ID DECISION      decides a request`,
		Example: "  reins directive --session main /stop\n  reins directive '/exec ask=always'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if words := strings.Fields(args[0]); len(words) > 0 && strings.EqualFold(words[0], "/approve") {
				return withApprover(approveDirective)(cmd, args)
			}
			return toGateway(cmd, args)
		},
	}
	who.flags(cmd)
	cmd.Flags().StringVar(&requestID, "request-id", "", "limit /exec security= and ask= to this turn")
	return cmd
}
