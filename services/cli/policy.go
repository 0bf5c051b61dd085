package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/doctor"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/policyview"
	"github.com/reins/reins/services/rulepattern"
	"github.com/reins/reins/services/runview"
)

// allAgents is the key of the entry that applies to every agent.
const allAgents = "*"

func policyCommand() *cobra.Command {
	return group("policy", "See, try and change what may run", "  reins policy check -- 'git push'\n  reins policy allow /usr/bin/make",
		notOnANode(showPolicy()), notOnANode(checkPolicy()), notOnANode(testPolicy()), revokeRule(),
		addRule("allow", "Add a rule or a preset to the allowlist", approvalsfile.Allowlist),
		addRule("ask", "Add a rule that always goes to a person", approvalsfile.Asklist),
		addRule("deny", "Add a rule that refuses", approvalsfile.Denylist))
}

// ownNode returns this machine's membership if it is a node, and has never been a gateway.
func ownNode() *pairing.Membership {
	dir, err := home.Find()
	if err != nil || dir.HasGateway() {
		return nil
	}
	membership, _ := pairing.Load(dir.Paired())
	return membership
}

// notOnANode keeps a command from starting a gateway on a node, whose answer would not be the node's.
func notOnANode(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if remote, _ := remoteContext(); remote == nil {
			if node := ownNode(); node != nil {
				return fmt.Errorf("this machine is a node, and its gateway's settings count too: run `reins policy show` or `check` there with --node %s", node.Name)
			}
		}
		return run(cmd, args)
	}
	return cmd
}

// judge makes a dry run of a request.
func judge(ctx context.Context, gateway *client.Client, request *pb.ExecRequest) (*pb.Judgement, error) {
	response, err := gateway.Admin.CheckPolicy(ctx, &pb.CheckPolicyRequest{Exec: request})
	return response.GetJudgement(), err
}

func checkPolicy() *cobra.Command {
	var asJSON bool
	options := execOptions{lends: true}
	cmd := &cobra.Command{
		Use: "check [flags] -- COMMAND", Short: "Say what policy makes of a command, and run nothing", Annotations: harmless(),
		Long:    "Judges a command as `reins exec` would from here. Without --json it exits with 1 unless the verdict is allow.",
		Example: "  reins policy check -- 'git status 2>&1 | head'", Args: options.parse,
		RunE: options.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			judgement, err := judge(ctx, gateway, &options.request)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(approvalview.JudgementOf(judgement))
			}
			if fmt.Print(approvalview.Explain(judgement)); judgement.Verdict != pb.Verdict_VERDICT_ALLOW {
				return exitCode(1)
			}
			return nil
		}),
	}
	options.placeFlags(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func showPolicy() *cobra.Command {
	var asJSON bool
	var who caller
	var node string
	var about *pb.PolicyEdit
	cmd := &cobra.Command{
		Use: "show", Short: "Show an agent's layers and rules", Args: cobra.NoArgs, Annotations: harmless(),
		Long: "Shows an agent's layers and rules. With --agent '*', those of an agent that has no entry of its own.",
		PreRun: func(*cobra.Command, []string) {
			// Nobody can act as every agent.
			if who.agent == allAgents {
				who.agent, about = "", &pb.PolicyEdit{Agent: allAgents}
			}
		},
		RunE: who.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			response, err := gateway.Admin.HostPolicy(ctx, &pb.HostPolicyRequest{Node: node, SessionKey: who.session, Edit: about})
			if err != nil {
				return err
			}
			file, err := config.ParseApprovals(response.Policy.GetDocument())
			if err != nil {
				return fmt.Errorf("%s: %w", config.ApprovalsFileName, err)
			}
			view := policyview.Of(strings.ToLower(cmp.Or(about.GetAgent(), who.agent, identity.DefaultName)), response.Policy.GetPolicy(), file)
			if asJSON {
				return printJSON(view)
			}
			return printPolicy(view)
		}),
	}
	who.flags(cmd)
	cmd.Flags().StringVar(&node, "node", "", "on this node or pool, or in @sandboxes, not on the gateway's host")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printPolicy(v policyview.Policy) error {
	fmt.Printf("Agent %s: security %s, ask %s. Safe bins: %s\n\n", v.Agent, v.Security, v.Ask, runview.OneLine(cmp.Or(strings.Join(v.SafeBins, " "), "none"), 500))
	layers := [][]string{{"LAYER", "SECURITY", "ASK", "FALLBACK"}}
	for _, layer := range v.Layers {
		layers = append(layers, []string{layer.Layer, cmp.Or(layer.Security, "-"), cmp.Or(layer.Ask, "-"), cmp.Or(layer.AskFallback, "-")})
	}
	if err := printTable(layers); err != nil || len(v.Rules) == 0 {
		return err
	}
	fmt.Println()
	rules := [][]string{{"ID", "AGENT", "LIST", "LAST USED", "RULE"}}
	for _, rule := range v.Rules {
		rules = append(rules, []string{cmp.Or(rule.ID, "-"), rule.Agent, rule.List, cmp.Or(rule.LastUsedAt, "-"), rule.Rule})
	}
	return printTable(rules)
}

// editor changes an agent's entry in the exec-approvals.json of this machine, or of a node that lets it.
type editor struct{ agent, node string }

func (e *editor) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.agent, "agent", identity.DefaultName, "the agent, or * for the entry that applies to all")
	cmd.Flags().StringVar(&e.node, "node", "", "on this node, which must run with --allow-remote-policy")
}

// defaultsToAll holds for a node, which does not choose the agents that come to it, so that its restrictions bind them all.
func (e *editor) defaultsToAll(cmd *cobra.Command) bool {
	return !cmd.Flags().Changed("agent") && (e.node != "" || ownNode() != nil)
}

// apply returns what was changed and, where they can be read, the host's layers and file.
func (e *editor) apply(cmd *cobra.Command, edit *pb.PolicyEdit) (result *pb.OwnPolicy, err error) {
	if edit.Agent = e.agent; e.agent != allAgents {
		if edit.Agent, err = identity.ParseName(e.agent); err != nil {
			return nil, fmt.Errorf("agent: %w", err)
		}
	}
	run := inHome(func(ctx context.Context, dir home.Dir) (err error) {
		if err = cmp.Or(onlyLocal("its own host's rules are changed"), dir.Create()); err != nil {
			return err
		}
		if result, err = approvalsfile.Apply(string(dir), edit); err != nil {
			return err
		}
		reload(ctx, dir)
		if settings, err := config.Open(string(dir)).Load(); err == nil && ownNode() == nil {
			result.Policy = settings.Agent(edit.Agent).Exec.Policy
			result.Document, _ = config.ReadFile(filepath.Join(string(dir), config.ApprovalsFileName))
		}
		return nil
	})
	if e.node != "" {
		run = new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			response, err := gateway.Admin.HostPolicy(ctx, &pb.HostPolicyRequest{Node: e.node, Edit: edit})
			result = response.GetPolicy()
			return err
		})
	}
	err = run(cmd, nil)
	return result, err
}

// absolute turns a pattern such as ./x into the path that it means here. A node has no "here".
func (e *editor) absolute(pattern string) (string, error) {
	rest := filepath.ToSlash(pattern)
	if e.node != "" || !strings.HasPrefix(rest, "./") && !strings.HasPrefix(rest, "../") {
		return pattern, nil
	}
	dir, err := os.Getwd()
	if strings.HasSuffix(rest, "/") {
		return path.Join(rulepattern.QuoteGlob(dir), rest) + "/", err
	}
	return path.Join(rulepattern.QuoteGlob(dir), rest), err
}

// reload has the services that are running read their files, which asking for their status does.
// One that does not answer reads them by itself a moment later.
func reload(ctx context.Context, dir home.Dir) {
	if daemon.Gateway.Ready(dir) {
		doctor.AskGateway(ctx, dir)
	}
}

// presetSummaries has what a person should know on turning a preset on.
var presetSummaries = map[string]string{
	"read-only": "It admits programs that only read, such as ls, grep and git log. They can read whatever you can, keys included.",
	"coding": "It admits reading, builds, tests, linters and local git commands. These run the project's own code, " +
		"so it is no boundary against an agent that can edit the project.",
}

func ruleExample(verb string) string {
	if verb == "allow" {
		return `  reins policy allow git --args '^(status|log)( |$)'
  reins policy allow uname --agent '*' --for 8h
  reins policy allow --preset read-only`
	}
	return fmt.Sprintf(`  reins policy %s git --args '\bpush\b'
  reins policy %[1]s '~/bin/*' --agent '*' --for 8h`, verb)
}

func addRule(verb, short string, list approvalsfile.List) *cobra.Command {
	var e editor
	var preset string
	var lasts lifetime
	rule := &pb.PolicyEdit_Rule{List: string(list)}
	cmd := &cobra.Command{
		Use: verb + " PATTERN", Short: short, Args: cobra.MaximumNArgs(1),
		Long:    short + ". PATTERN is a program's name, or a glob over its absolute path.",
		Example: ruleExample(verb),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if rule.Pattern, err = e.absolute(strings.Join(args, "")); err != nil {
				return err
			}
			if list != approvalsfile.Allowlist && e.defaultsToAll(cmd) {
				e.agent = allAgents
			}
			rule.Lifetime = lasts.Duration
			edit, added := &pb.PolicyEdit{Change: &pb.PolicyEdit_Add{Add: rule}}, approvalsfile.Describe(approvalsfile.RuleOf(rule))
			switch {
			case preset != "" && (len(args) > 0 || rule.ArgPattern != "" || lasts.Duration != nil):
				return errors.New("give a preset or a rule, not both")
			case preset != "":
				if preset, err = config.ParsePreset(preset); err != nil {
					return err
				}
				edit.Change, added = &pb.PolicyEdit_Preset{Preset: preset}, "the preset "+preset+". "+presetSummaries[preset]
			case len(args) == 0:
				return errors.New("give a program's name or a glob over its path")
			case rule.ArgPattern == "" && cmd.Flags().Changed("args"):
				return errors.New("--args is empty: leave it out for any arguments, or give '^$' for none")
			}
			result, err := e.apply(cmd, edit)
			if err != nil {
				return err
			}
			_, err = fmt.Printf("In the %s of %s: %s\n", list, edit.Agent, runview.OneLine(added, 1000))
			if list == approvalsfile.Allowlist {
				noteIfIdle(edit.Agent, result)
			}
			return err
		},
	}
	e.flags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&rule.ArgPattern, "args", "", "an ECMAScript regular expression over the arguments joined by spaces")
	flags.StringVar(&rule.Reason, "reason", "", "why; an agent is told this")
	flags.Var(&lasts, "for", "how long the rule lasts, such as 8h or 7d")
	if list == approvalsfile.Allowlist {
		flags.StringVar(&preset, "preset", "", "read-only or coding, in place of a pattern")
	}
	if list == approvalsfile.Asklist {
		flags.Int32Var(&rule.Approvers, "approvers", 0, "how many different people must allow it (default 1)")
	}
	return cmd
}

// noteIfIdle says so if the host does not consult an agent's allowlist.
func noteIfIdle(agent string, host *pb.OwnPolicy) {
	file, err := config.ParseApprovals(host.GetDocument())
	if err != nil {
		return
	}
	switch view := policyview.Of(agent, host.Policy, file); {
	case view.Security == string(config.SecurityDeny):
		notify("this has no effect while security is deny, since nothing runs: see `reins policy show`")
	case view.Security == string(config.SecurityFull) && view.Ask != string(config.AskAlways):
		notify(`this has no effect in mode full, where commands need no allow rule: set tools.exec.mode to "ask" or "allowlist" in ` + config.FileName)
	}
}

func revokeRule() *cobra.Command {
	var e editor
	var list string
	cmd := &cobra.Command{
		Use: "revoke ID|PATTERN|PRESET", Short: "Remove a rule or a preset", Args: cobra.ExactArgs(1),
		Long: "Removes a rule or a preset, and prints it. A pattern that is in several lists needs --list.",
		RunE: func(cmd *cobra.Command, args []string) error {
			from, known := map[string]approvalsfile.List{"": "", "allow": approvalsfile.Allowlist, "ask": approvalsfile.Asklist, "deny": approvalsfile.Denylist}[list]
			if !known {
				return fmt.Errorf("--list must be allow, ask or deny, not %q", list)
			}
			absolute, err := e.absolute(args[0])
			if err != nil {
				return err
			}
			agents := []string{e.agent}
			if e.defaultsToAll(cmd) {
				agents = append(agents, allAgents)
			}
			for _, e.agent = range agents {
				for _, name := range slices.Compact([]string{args[0], absolute}) {
					result, err := e.apply(cmd, &pb.PolicyEdit{Change: &pb.PolicyEdit_Remove{Remove: name}, RemoveFrom: string(from)})
					for _, removed := range result.GetRemoved() {
						fmt.Println("Removed from " + runview.OneLine(removed, 1000))
					}
					if err != nil || result.GetChanged() > 0 {
						return err
					}
				}
			}
			return fmt.Errorf("agent %s has no rule %q: see `reins policy show`", agents[0], args[0])
		},
	}
	e.flags(cmd)
	cmd.Flags().StringVar(&list, "list", "", "only from this list: allow, ask or deny")
	return cmd
}
