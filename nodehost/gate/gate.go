// Package gate decides whether a command or a patch may go ahead on this host. It joins
// the plan of a command to the verdict on it, and knows nothing of tickets or processes.
package gate

import (
	"sync"
	"time"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/sandbox"
)

// Request is a command with everything that decides its verdict.
type Request struct {
	// Command is the script. An argv arrives already quoted.
	Command string
	// These are absolute. A workspace inside StateDir does not count as Reins's own state.
	Dir, Workspace, StateDir string
	// Env is the command's final environment, with the PATH that it will have.
	Env []string
	// Overrides is the part of Env that the call set.
	Overrides map[string]string
	// Stdin is whether the command gets input, or its stdin stays open.
	Stdin   bool
	Shell   shell.Shell
	AgentID string
	Policy  *pb.Policy
	// Approvals must not be changed once it has been used.
	Approvals *config.Approvals
	Now       time.Time
	// Explain lists the segments even where nothing restricts.
	Explain bool
}

type (
	// Use is an allow rule that matched.
	Use = policy.Use
	// Offer is the rules that allow-always would store at one scope.
	Offer = policy.Offer
)

// Result is a verdict, and how to act on it. While files and settings stay as they are,
// the same request gives the same result.
type Result struct {
	Judgement *pb.Judgement
	// Confined means that Script must run in place of the command, with Env, and without
	// the user's aliases and functions. Otherwise both are empty.
	Confined bool
	Script   string
	Env      []string
	// Fallback is whether askFallback lets an ask run when no person answers.
	Fallback bool
	Used     []Use

	decision *policy.Decision // nil where nothing restricts
	site     plan.Site
	files    []plan.File
}

// Check judges a command. Where nothing restricts, it does not even parse it.
func Check(r Request) *Result {
	layers := r.layers()
	if layers.Open() && !r.Explain {
		return unrestricted()
	}
	command := plan.Command{
		Text: r.Command, Dir: r.Dir, Overrides: r.Overrides, Stdin: r.Stdin,
		Shell: r.Shell.Name, MaxNesting: int(r.Policy.GetMaxNesting()), Follow: map[string]bool{},
	}
	judge := func() (*plan.Plan, *policy.Decision) {
		p := plan.Build(command, plan.NewMachine(r.site()))
		return p, policy.Judge(p.Segments, layers, r.host())
	}
	p, decision := judge()
	// A link that was admitted for its target, and that the agent may be able to turn, must not be what runs.
	for _, link := range decision.ByTarget {
		if link.InWorkspace || !link.OnPath && !link.Trusted {
			command.Follow[link.Path] = true
		}
	}
	if len(command.Follow) > 0 {
		p, decision = judge()
	}
	result := r.result(decision, p.Files)
	if decision.Confined {
		result.Confined, result.Script, result.Env = true, p.Script, plan.Environment(r.Env)
		result.Judgement.Warnings = p.Warnings
	}
	if result.Judgement.Verdict == pb.Verdict_VERDICT_ASK {
		files, unbound := p.Operands(plan.NewMachine(r.site()))
		result.files, result.Judgement.Warnings = append(result.files, files...), append(result.Judgement.Warnings, unbound...)
	}
	return result
}

// Offers returns what allow-always can store, the exact rules first, or why it can store nothing.
func (r *Result) Offers() (offers []Offer, whyNone string) {
	if r.decision == nil {
		return nil, "nothing restricts this command"
	}
	return r.decision.Offers()
}

// Reviewable reports whether the reviewer may answer an ask, given whether the agent can write to the
// command later. whyNot is empty outside mode auto.
func (r *Result) Reviewable(openStdin bool) (ok bool, whyNot string) {
	if r.decision == nil {
		return false, ""
	} else if r.decision.Reviewable && openStdin && r.decision.ReadsProgram {
		return false, "it takes its program from stdin, which stays open"
	}
	return r.decision.Reviewable, r.decision.WhyNotReviewable
}

func unrestricted() *Result {
	return &Result{Judgement: &pb.Judgement{Verdict: pb.Verdict_VERDICT_ALLOW}}
}

func (r Request) layers() *policy.Layers {
	return policy.Merge(r.Policy, r.Approvals, r.AgentID, r.Now)
}

func (r Request) site() plan.Site {
	return plan.Site{
		Workspace: r.Workspace, StateDir: r.StateDir, Env: r.Env,
		TrustedDirs: r.Policy.GetSafeBinTrustedDirs(), Shell: r.Shell.Path,
	}
}

func (r Request) host() *host {
	return &host{Machine: plan.NewMachine(r.site()), skillDirs: r.Policy.GetSkillDirs(), written: sync.OnceValue(r.written)}
}

func (r Request) written() []string {
	if r.StateDir == "" {
		return nil
	}
	folders, err := sandbox.Written(home.Dir(r.StateDir))
	if err != nil {
		return []string{"/"} // It could name any.
	}
	return folders
}

func (r Request) result(d *policy.Decision, files []plan.File) *Result {
	return &Result{Judgement: d.Judgement, Fallback: d.Fallback, Used: d.Used, decision: d, site: r.site(), files: files}
}
