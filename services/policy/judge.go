package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

const (
	allow = pb.Verdict_VERDICT_ALLOW
	ask   = pb.Verdict_VERDICT_ASK
	deny  = pb.Verdict_VERDICT_DENY

	// A segment's text is cut, since nested segments repeat it. Start and End give all of it.
	maxText   = 2000
	maxQuoted = 200
)

// Use is an allow rule that matched.
type Use struct {
	Agent string // its key in the file
	Rule  config.Rule
	Path  string
}

// Decision is a judgement, with what follows from it.
type Decision struct {
	Judgement *pb.Judgement
	// Confined is whether the verdict rests on the plan, so that exactly the plan must run.
	Confined bool
	// Fallback is whether askFallback lets an ask run when nobody answers.
	Fallback bool
	// Reviewable is whether the reviewer may answer an ask. If not, and a layer is in mode auto, WhyNotReviewable says why.
	Reviewable       bool
	WhyNotReviewable string
	// ReadsProgram is whether some segment takes its program from stdin.
	ReadsProgram bool
	Used         []Use
	// ByTarget are links that a rule admitted only for what they point to.
	ByTarget []Program

	missed   []*Segment // those that a new allow rule would admit
	obstacle string     // why no new rule would let the command run
}

// finding is the verdict on one segment.
type finding struct {
	verdict             pb.Verdict
	rule, layer, reason string
}

// Judge gives the verdict on a plan: that of its strictest segment.
func Judge(plan []*Segment, l *Layers, host Host) *Decision {
	m := &matcher{Layers: l, host: host}
	d := &Decision{Judgement: &pb.Judgement{Verdict: allow}}
	if len(plan) == 0 {
		plan = []*Segment{{Kind: Free}}
	}
	listed, hidesDenial, forPerson := true, false, l.asksPerson
	approvers, blind := 0, false
	used := map[*rule]bool{}
	for _, s := range plan {
		admitted := m.admit(s)
		guard, needs := m.guard(s)
		approvers, blind = max(approvers, needs), blind || s.Blind != Visible
		d.ReadsProgram = d.ReadsProgram || s.Traits.ReadsStdin
		if guard.verdict == ask && forPerson == "" {
			forPerson = quote(s.Text) + " falls under " + guard.rule
		} else if admitted.planted && forPerson == "" {
			forPerson = quote(s.Text) + " could run what a sandbox has left"
		}
		f := l.byMode(admitted)
		if guard.verdict > f.verdict || guard.verdict == f.verdict && (s.Blind == Visible || s.Blind == TooDeep || admitted.ok) {
			f = guard
		}
		// Wrappers and guesses are shown only where they decide something.
		if s.Kind != Wrapper && s.Kind != Launched || guard.verdict > allow || !admitted.ok && f.verdict > allow {
			d.record(s, f)
		}
		listed = listed && admitted.ok && guard.verdict < ask
		hidesDenial = hidesDenial || s.Blind != Visible && l.first(denylist) != nil

		switch {
		case guard.verdict > allow && s.Blind == Visible:
			d.obstacle = cmp.Or(d.obstacle, fmt.Sprintf("%s falls under %s, which an allow rule does not override", quote(s.Text), guard.rule))
		case admitted.grantable:
			d.missed = append(d.missed, s)
		case !admitted.ok || guard.verdict > allow:
			d.obstacle = cmp.Or(d.obstacle, fmt.Sprintf("no rule can admit %s: %s", quote(s.Text), cmp.Or(admitted.why, s.Miss)))
		}
		for _, r := range admitted.used {
			if !used[r] {
				used[r] = true
				d.Used = append(d.Used, Use{r.agent, *r.Rule, s.Program.Path})
			}
		}
		if admitted.byTarget {
			d.ByTarget = append(d.ByTarget, s.Program)
		}
	}
	if l.ask.value == config.AskAlways {
		d.obstacle = "ask is always in " + l.ask.layer + ", so a rule would change nothing"
	} else if l.security.value == config.SecurityFull {
		d.obstacle = cmp.Or(d.obstacle, "security is full, so no allow rule is needed")
	}
	verdict := d.Judgement.Verdict
	d.Confined = verdict == ask || verdict == allow && l.security.value != config.SecurityFull
	if blind {
		// What can't be read could be what any rule is for.
		approvers = max(approvers, l.mostApprovers())
	}
	d.setDeciders(l, approvers, forPerson)
	d.Fallback = verdict == ask && !hidesDenial && approvers <= 1 &&
		(l.fallback == config.SecurityFull || l.fallback == config.SecurityAllowlist && listed)
	if !d.Confined {
		d.Used, d.ByTarget = nil, nil
	}
	return d
}

// setDeciders says who must answer an ask. forPerson is why the reviewer may not, or "".
func (d *Decision) setDeciders(l *Layers, approvers int, forPerson string) {
	if d.Judgement.Verdict != ask {
		return
	}
	if approvers > 1 {
		d.Judgement.Approvers = int32(approvers)
	}
	if l.auto {
		d.Reviewable, d.WhyNotReviewable = forPerson == "" && approvers <= 1, valid(forPerson)
	}
}

// byMode applies security and ask.
func (l *Layers) byMode(a admission) finding {
	security := finding{rule: "security=" + string(l.security.value), layer: l.security.layer}
	switch {
	case l.security.value == config.SecurityDeny:
		return security.with(deny, "nothing may run")
	case l.security.value == config.SecurityAllowlist && !a.ok && l.deniesMisses:
		return security.with(deny, a.why)
	case l.security.value == config.SecurityAllowlist && !a.ok:
		return security.with(ask, a.why)
	case l.ask.value == config.AskAlways:
		return finding{ask, "ask=always", l.ask.layer, "every command goes to a person"}
	case l.security.value == config.SecurityFull:
		return security.with(allow, "")
	}
	return finding{allow, a.rule, a.layer, ""}
}

func (f finding) with(verdict pb.Verdict, reason string) finding {
	f.verdict, f.reason = verdict, reason
	return f
}

// guard applies the deny and ask rules. It returns no verdict where they have nothing to say.
func (m *matcher) guard(s *Segment) (_ finding, approvers int) {
	if s.Blind == TooDeep && !m.Open() {
		return finding{deny, "limits.shellNesting", configLayer, s.Miss}, 0
	}
	for _, list := range []listName{denylist, asklist} {
		verdict := ask
		if list == denylist {
			verdict = deny
		}
		if r, doubt := m.guardRule(list, s); r != nil {
			reason := cmp.Or(r.Reason, "it matches a rule of the "+list.String())
			if doubt != "" {
				reason = strings.TrimSuffix("it may match a rule of the "+list.String()+": "+doubt+"; "+r.Reason, "; ")
			}
			return finding{verdict, r.String(), fileLayer, reason}, r.Approvers
		}
		if s.Blind == Visible {
			continue
		}
		if r := m.first(list); r != nil {
			// A person can tell what a computed name is for. Where ask is off, a typing error is not worth their time.
			if s.Blind == Computed || m.ask.value != config.AskOff {
				verdict = ask
			}
			return finding{verdict, fmt.Sprintf("agents.%s.%s", r.agent, list), fileLayer, s.Miss + ", so the " + list.String() + " can't be applied"}, 0
		}
	}
	return finding{}, 0
}

// record adds a segment. The first of the strictest explains the whole.
func (d *Decision) record(s *Segment, f finding) {
	shown := &pb.Judgement_Segment{
		Text: valid(clip(s.Text, maxText)), Start: int32(s.Start), End: int32(s.End), Argv: slices.Clone(s.Argv),
		Verdict: f.verdict, Rule: valid(f.rule), Layer: valid(f.layer), Reason: valid(f.reason),
	}
	for i, word := range shown.Argv {
		shown.Argv[i] = valid(word)
	}
	for _, e := range s.Expansions {
		shown.Expansions = append(shown.Expansions, &pb.Judgement_Expansion{Index: int32(e.Index), Now: valid(e.Now)})
	}
	if !s.Program.Builtin && len(s.Argv) > 0 {
		shown.Executable = valid(s.Program.Path)
	}
	j := d.Judgement
	j.Segments = append(j.Segments, shown)
	if f.verdict > j.Verdict {
		outcome := "needs approval"
		if f.verdict == deny {
			outcome = "is denied"
		}
		j.Verdict = f.verdict
		j.Reason = valid(fmt.Sprintf("%s %s: %s (%s in %s)", quote(s.Text), outcome, f.reason, f.rule, f.layer))
	}
}

// Write is a file that a patch would change.
type Write struct {
	Path string
	Miss string // how changing it could get around policy, or ""
}

// JudgeWrites gives the verdict on a patch. Ordinary files need no approval in any mode that runs commands.
func JudgeWrites(writes []Write, l *Layers) *Decision {
	d := &Decision{Judgement: &pb.Judgement{Verdict: allow}, obstacle: "a patch is approved one time only"}
	if len(writes) == 0 {
		writes = []Write{{}}
	}
	for _, w := range writes {
		f := l.byMode(admission{ok: w.Miss == "", why: w.Miss})
		switch {
		case l.security.value == config.SecurityDeny:
		case w.Miss == "" || l.Open():
			f = finding{verdict: allow}
		case f.verdict == allow:
			f = finding{ask, "the deny and ask rules", fileLayer, w.Miss}
		default:
			f.reason = w.Miss
		}
		d.record(&Segment{Text: strings.TrimSpace("apply_patch " + w.Path)}, f)
	}
	// Such a patch could take any rule away, or get around it.
	approvers := l.mostApprovers()
	d.setDeciders(l, approvers, "the patch could get around policy")
	d.Fallback = d.Judgement.Verdict == ask && approvers <= 1 && l.fallback == config.SecurityFull
	return d
}

func quote(text string) string { return strconv.Quote(clip(text, maxQuoted)) }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
