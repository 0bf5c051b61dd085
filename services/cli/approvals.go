package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

// withApprover makes a command's body out of a function that talks to the approver, and never through the gateway.
func withApprover(run func(ctx context.Context, approver *client.Approver, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := refuseInsideRun(cmd); err != nil {
			return err
		}
		approver, err := client.ConnectApprover(cmd.Context(), client.Options{})
		if err != nil {
			return err
		}
		defer approver.Close()
		return run(cmd.Context(), approver, args)
	}
}

func approvalsCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the pending requests", Args: cobra.NoArgs,
		RunE: withApprover(func(ctx context.Context, approver *client.Approver, _ []string) error {
			return listApprovals(ctx, approver, asJSON)
		}),
	}
	show := &cobra.Command{
		Use: "show ID", Short: "Show all that a request is bound to", Args: cobra.ExactArgs(1),
		RunE: withApprover(func(ctx context.Context, approver *client.Approver, args []string) error {
			approval, err := approver.Get(ctx, args[0])
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(approvalview.RequestOf(approval))
			}
			_, err = fmt.Print(approvalview.Describe(approval))
			return err
		}),
	}
	watch := &cobra.Command{
		Use: "watch", Short: "Show each request as it comes, and ask what to do", Args: cobra.NoArgs,
		Long: "Shows each request as it comes. At a terminal it asks what to do; with --json it prints one event a line.",
		RunE: withApprover(func(ctx context.Context, approver *client.Approver, _ []string) error {
			return watchApprovals(ctx, &watcher{approver: approver}, asJSON)
		}),
	}
	cmd := group("approvals", "See the commands that wait for a person", "  reins approvals watch\n  reins approvals show k3f", list, show, watch)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func listApprovals(ctx context.Context, approver *client.Approver, asJSON bool) error {
	response, err := approver.ListApprovals(ctx, &pb.ListApprovalsRequest{Brief: true})
	if err != nil {
		return err
	}
	requests, rows := []approvalview.Request{}, [][]string{{"ID", "AGENT", "HOST", "EXPIRES", "DIRECTORY", "COMMAND"}}
	for _, approval := range response.Approvals {
		subject, left := approval.Subject, time.Until(approval.ExpiresAt.AsTime()).Round(time.Second)
		rows = append(rows, []string{approval.Id, subject.AgentId, subject.Host, left.String(), string(subject.Cwd), string(subject.Command)})
		if !asJSON {
			continue
		}
		// One at a time, since together they can be larger than a message.
		if whole, err := approver.Get(ctx, approval.Id); err == nil {
			requests = append(requests, approvalview.RequestOf(whole))
		} else if !client.IsSettled(err) {
			return err
		}
	}
	if asJSON {
		return printJSON(requests)
	}
	return printTable(rows)
}

// decision is what `reins approve` and /approve take.
type decision struct {
	reason, scope string
	lifetime      lifetime
}

func parseEnum[E ~int32](word string, spell func(E) string, values ...E) (E, error) {
	var names []string
	for _, value := range values {
		if names = append(names, spell(value)); strings.EqualFold(word, spell(value)) {
			return value, nil
		}
	}
	return 0, fmt.Errorf("%q is not one of %s", word, strings.Join(names, ", "))
}

func (d decision) resolution(word string) (*pb.Resolution, error) {
	resolution := &pb.Resolution{Reason: rpc.Text(d.reason), Duration: d.lifetime.Duration}
	var err, scopeErr error
	resolution.Decision, err = parseEnum(word, approvalview.Decision, pb.Decision_DECISION_ALLOW_ONCE, pb.Decision_DECISION_ALLOW_ALWAYS, pb.Decision_DECISION_DENY)
	if d.scope != "" {
		resolution.Scope, scopeErr = parseEnum(d.scope, approvalview.Scope, pb.Scope_SCOPE_EXACT, pb.Scope_SCOPE_PREFIX, pb.Scope_SCOPE_PROGRAM)
	}
	return resolution, cmp.Or(err, scopeErr)
}

// decide shows the rules before it stores any, and at a terminal has a wider one confirmed.
func (d decision) decide(ctx context.Context, approver inbox, id, word string, confirm func() bool) error {
	resolution, err := d.resolution(word)
	if err != nil {
		return err
	}
	if resolution.Decision == pb.Decision_DECISION_ALLOW_ALWAYS {
		approval, err := approver.Get(ctx, id)
		if err != nil {
			return err
		}
		offer, err := approvalview.OfferFor(approval.Subject, max(resolution.Scope, pb.Scope_SCOPE_EXACT))
		if err != nil {
			return err
		}
		for _, rule := range offer.Rules {
			fmt.Printf("Rule for agent %s: %s\n", approval.Subject.AgentId, runview.OneLine(rule, len(rule)))
		}
		if caution := approvalview.Caution(offer.Scope); caution != "" {
			fmt.Printf("Caution: %s.\n", caution)
		}
		if id = approval.Id; offer.Scope != pb.Scope_SCOPE_EXACT && !confirm() {
			return errors.New("nothing was decided")
		}
	}
	decided, err := approver.Answer(ctx, id, resolution)
	if err != nil {
		return err
	}
	if printOutcome(decided); resolution.Decision == pb.Decision_DECISION_ALLOW_ALWAYS {
		fmt.Println("The host stores the rule only if the command starts and its file can be edited: see `reins policy show`.")
	}
	return nil
}

func printOutcome(approval *pb.Approval) {
	fmt.Printf("Request %s (%s) %s.\n", approval.Id, runview.OneLine(string(approval.Subject.Command), 60), runview.OneLine(approvalview.Standing(approval), 300))
}

const confirmRule = "Store this? [y/N] "

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

func confirmAtTerminal() bool {
	if !stdinIsTerminal() {
		return true
	}
	fmt.Print(confirmRule)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return isYes(strings.TrimSpace(answer))
}

func approveCommand() *cobra.Command {
	var d decision
	cmd := &cobra.Command{
		Use: "approve ID allow-once|allow-always|deny", Short: "Decide a request. A unique prefix of its id is enough", Args: cobra.ExactArgs(2),
		Example: `  reins approve k3f allow-once
  reins approve k3f allow-always --scope prefix --for 8h
  reins approve k3f deny --reason 'use the staging database'`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return []string{"allow-once", "allow-always", "deny"}, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: withApprover(func(ctx context.Context, approver *client.Approver, args []string) error {
			return d.decide(ctx, approver, args[0], args[1], confirmAtTerminal)
		}),
	}
	cmd.Flags().StringVar(&d.reason, "reason", "", "what the agent is told")
	cmd.Flags().Var(&d.lifetime, "for", "with allow-always: how long the rule lasts, such as 8h or 7d")
	cmd.Flags().StringVar(&d.scope, "scope", "", "with allow-always: exact (the default), prefix or program")
	return cmd
}

// approveDirective is `/approve ID DECISION [REASON]`.
func approveDirective(ctx context.Context, approver *client.Approver, args []string) error {
	directive, err := approvalview.ParseDirective(strings.TrimSpace(strings.Join(args, " "))[len("/approve"):])
	if err != nil {
		return err
	}
	return decision{reason: directive.Reason}.decide(ctx, approver, directive.ID, approvalview.Decision(directive.Decision), confirmAtTerminal)
}
