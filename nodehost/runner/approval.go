package runner

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/nodehost/gate"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/shellquote"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/transfer"
)

// errStopped says that a run was stopped on request before it started.
var errStopped = errors.New("stopped while it waited")

// refusal is how a cause ends a run that has not started.
func (c cause) refusal(when string) error {
	if c.reason == pb.ExitReason_EXIT_REASON_MANUAL_CANCEL {
		return errStopped
	}
	return rpc.Unavailable("%s %s", c.why, when)
}

// Resolve gives a waiting run its answer. Only the first counts, which uses up the run's nonce.
func (r *Runner) Resolve(answer *pb.Answer) {
	if run := r.find(answer.RunId); run != nil {
		select {
		case run.answers <- answer:
		default:
		}
	}
}

// admit returns a job that may run, if need be after waiting for a person.
func (r *run) admit(start *pb.Start) (*job, error) {
	if start.RunId == "" || strings.Trim(start.RunId, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return nil, rpc.Invalid("bad run id %.40q", start.RunId)
	}
	j, err := r.runner.judgeStart(start)
	if err != nil {
		return nil, err
	}
	switch r.ruling = j.ruling(); {
	case j.verdict() == pb.Verdict_VERDICT_ALLOW:
		return j, nil
	case j.verdict() == pb.Verdict_VERDICT_ASK:
		return r.ask(j)
	}
	return nil, j.denial()
}

func (r *run) ask(asked *job) (*job, error) {
	subject, offers, err := r.runner.subject(asked)
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(subject)
	if err != nil {
		return nil, err
	}
	askedAt := time.Now()
	answer, owner, err := r.awaitAnswer(subject, encoded)
	if err != nil {
		return nil, err
	} else if refusal := answer.GetRefusal(); refusal != nil {
		return nil, rpc.FromFailure(refusal)
	}
	resolution, unanswered := &pb.Resolution{}, answer.GetUnanswered()
	if owner.GetDecision() == pb.Decision_DECISION_DENY {
		return nil, rpc.Denied("the request %s", approvalview.Outcome(owner))
	} else if unanswered == "" {
		question := ticket.Question{RunID: r.id, HostID: subject.HostId, Nonce: subject.Nonce, Digest: ticket.Digest(encoded), Age: time.Since(askedAt)}
		if resolution, err = r.runner.verify(answer.GetTicket(), question); err != nil {
			return nil, rpc.Denied("%s refused the approval: %v", r.runner.Name, err)
		}
		switch resolution.GetDecision() {
		case pb.Decision_DECISION_ALLOW_ONCE, pb.Decision_DECISION_ALLOW_ALWAYS:
			// For a device's request, the ticket says only that the owner's decision is on record.
			resolution = cmp.Or(owner, resolution)
		case pb.Decision_DECISION_EXPIRED:
			unanswered = "nobody decided before the request expired"
		default:
			return nil, rpc.Denied("the request %s", approvalview.Outcome(resolution))
		}
	}
	j, err := r.runner.judgeAgain(asked, subject, answer)
	if err == nil && unanswered == "" && j.verdict() == pb.Verdict_VERDICT_ASK {
		err = r.runner.checkDeciders(j, subject, resolution, owner != nil)
	}
	switch {
	case err != nil:
		return nil, err
	case unanswered != "" && j.result.Judgement.Approvers > 1:
		return nil, rpc.Denied("it needs %d approvers and %s: %s", j.result.Judgement.Approvers, unanswered, j.result.Judgement.Reason)
	case unanswered != "" && j.verdict() == pb.Verdict_VERDICT_ASK && !j.result.Fallback:
		return nil, rpc.Denied("it needs approval and %s, so askFallback in exec-approvals.json denies it: %s", unanswered, j.result.Judgement.Reason)
	case unanswered != "" && j.verdict() == pb.Verdict_VERDICT_ASK:
		j.warnings = append(j.warnings, "it ran without approval, as askFallback in exec-approvals.json allows: "+unanswered)
	case resolution.Decision == pb.Decision_DECISION_ALLOW_ALWAYS:
		if err := r.runner.grant(j.start.AgentId, offers, resolution, answer); err != nil {
			j.warnings = append(j.warnings, rpc.Text("it was allowed only once, because the rule could not be stored: "+err.Error()))
		}
	}
	return j, nil
}

// checkDeciders says whether those who allowed a job are the ones that it needed when it asked, and needs now.
func (r *Runner) checkDeciders(j *job, subject *pb.Subject, resolution *pb.Resolution, byOwner bool) error {
	needed := int(max(subject.Approvers, j.result.Judgement.Approvers))
	reviewable, _ := j.reviewable()
	switch {
	case (subject.DeviceOnly || r.Owner.Required()) && !byOwner:
		return rpc.Denied("%s refused the approval: only its owner can allow a command, on the device", r.Name)
	case needed > 1 && ticket.Approvers(resolution) < needed:
		return rpc.Denied("%s refused the approval: it needs %d different approvers, so run it again to ask anew", r.Name, needed)
	case resolution.Surface == approvalview.Reviewer && (!subject.Reviewable || !reviewable || resolution.Decision != pb.Decision_DECISION_ALLOW_ONCE):
		return rpc.Denied("%s refused the reviewer's approval: this is for a person, so run it again to ask anew", r.Name)
	}
	return nil
}

func (j *job) reviewable() (ok bool, whyNot string) {
	if ok, whyNot = j.result.Reviewable(j.start.OpenStdin); ok && j.start.Transfer != nil {
		return false, "the content of a copy can't be shown"
	}
	return ok, whyNot
}

// awaitAnswer returns the gateway's answer, and what the device's owner has decided meanwhile, if anything.
func (r *run) awaitAnswer(subject *pb.Subject, encoded []byte) (answer *pb.Answer, owner *pb.Resolution, _ error) {
	r.asking.Store(true)
	defer r.asking.Store(false)
	tell := func(asking *pb.Asking) {
		asking.RunId = r.id
		r.runner.tell(r, &pb.LinkRequest{Message: &pb.LinkRequest_Asking{Asking: asking}})
	}
	tell(&pb.Asking{Subject: encoded})
	defer r.runner.retract(r)
	if subject.DeviceOnly {
		withdraw := r.runner.Owner.Ask(subject, func(decided *pb.Resolution) { tell(&pb.Asking{OwnerDecision: decided}) })
		defer func() { owner = withdraw() }()
	}
	var why cause
	select {
	case why = <-r.stops:
	case answer := <-r.answers:
		// A stop that came at the same moment wins.
		if len(r.stops) == 0 {
			return answer, nil, nil
		}
		why = <-r.stops
	}
	return nil, nil, why.refusal("while the command waited for approval")
}

func (r *Runner) subject(j *job) (subject *pb.Subject, offers []gate.Offer, err error) {
	start := j.start
	subject = &pb.Subject{
		RunId: start.RunId, HostId: r.ID, Host: start.Host, Nonce: []byte(rand.Text()), AgentId: start.AgentId, Tool: "exec",
		Command: []byte(j.request.Command), Cwd: []byte(j.request.Dir), Env: start.Env, Input: start.Input, OpenStdin: start.OpenStdin,
		Pty: start.Terminal != nil, Background: start.AwaitTree, Timeout: start.Timeout, RunAs: start.RunAs, Judgement: j.result.Judgement,
		Approvers: j.result.Judgement.Approvers, DeviceOnly: r.Owner.Required(), Secrets: start.Secrets, Pool: r.Pool,
	}
	if !subject.DeviceOnly {
		subject.Reviewable, subject.WhyNotReviewable = j.reviewable()
	} else if err := r.Owner.Unavailable(); err != nil {
		return nil, nil, rpc.Denied("it needs approval on %s, where no companion can connect: %v", r.Name, err)
	} else if subject.Approvers > 1 {
		return nil, nil, rpc.Denied("it needs %d approvers, but on %s only the owner answers: %s", subject.Approvers, r.Name, subject.Judgement.Reason)
	}
	if start.Patch != nil {
		subject.Tool = "apply_patch"
	} else if start.Transfer != nil {
		// Stdin can carry only the content that the description names.
		subject.Command, subject.OpenStdin = []byte(transfer.Describe(start.Transfer, j.paths[0], start.Host)), false
	}
	err = j.user.Do(func() error {
		subject.Bindings = j.result.Bindings()
		offers, subject.WhyNoOffer = j.result.Offers()
		return nil
	})
	switch {
	case len(offers) == 0:
	case holdsSecret(offers[0].Rules, redact.Of(subject)):
		offers, subject.WhyNoOffer = nil, "an argument looks like a secret, and whoever may see the rules would see it: pass it by env or input"
	case r.Pool != "" && subject.DeviceOnly:
		offers, subject.WhyNoOffer = nil, "one device's owner can't decide for a pool"
	case r.Pool == "" && approvalsfile.ReadOnly(r.Home):
		offers, subject.WhyNoOffer = nil, config.ApprovalsFileName+" is read-only on "+r.Name+", so add the rule where that file comes from"
	}
	for _, offer := range offers {
		if r.Pool != "" {
			subject.Offers = append(subject.Offers, grant.Offer(offer.Scope, r.Pool, offer.Rules))
			continue
		}
		shown := &pb.Offer{Scope: offer.Scope}
		for _, rule := range offer.Rules {
			shown.Rules = append(shown.Rules, rpc.Text(approvalsfile.Describe(rule)))
		}
		subject.Offers = append(subject.Offers, shown)
	}
	return subject, offers, err
}

func holdsSecret(rules []config.Rule, secrets redact.Secrets) bool {
	return slices.ContainsFunc(rules, func(rule config.Rule) bool {
		line := rule.Pattern + " " + shellquote.Join(rule.Args)
		return secrets.Mask(line) != line
	})
}

func (r *Runner) verify(signed *pb.Ticket, question ticket.Question) (*pb.Resolution, error) {
	key, err := r.ApproverKey()
	if err != nil {
		return nil, err
	}
	claims, err := ticket.Verify(key, signed, question)
	return claims.GetResolution(), err
}

// judgeAgain returns the job as it resolves now, unless that is no longer what was asked about.
func (r *Runner) judgeAgain(asked *job, subject *pb.Subject, answer *pb.Answer) (*job, error) {
	start, bound, policy := asked.start, subject.Bindings, cmp.Or(answer.Policy, &pb.Policy{})
	// What the call and its conversation tightened stays so.
	for _, level := range start.Policy.GetLevels() {
		if level.OnlyTightens {
			policy.Levels = append(policy.Levels, level)
		}
	}
	policy.ChannelAsk = start.Policy.GetChannelAsk()
	start.Policy, start.RunAs, start.Approvals, start.Grants = policy, answer.RunAs, answer.Approvals, answer.Grants
	j, err := r.judgeStart(start)
	switch {
	case err != nil:
		return nil, err
	case start.RunAs != subject.RunAs:
		return nil, rpc.Denied("tools.exec.runAs changed after approval was asked: run it again to ask anew")
	case start.Transfer != nil && j.paths[0] != asked.paths[0]:
		return nil, rpc.Denied("the copy would now go to another file than when approval was asked: run it again to ask anew")
	case j.verdict() == pb.Verdict_VERDICT_ALLOW:
		// Policy has changed, and it needs nobody's approval.
		return j, nil
	case j.verdict() != pb.Verdict_VERDICT_ASK:
		return nil, j.denial()
	}
	var now []*pb.Binding
	if err := j.user.Do(func() error { now = j.result.Bindings(); return nil }); err != nil {
		return nil, err
	}
	for i, binding := range slices.Concat(bound, now[min(len(bound), len(now)):]) {
		if i >= len(bound) || i >= len(now) || !proto.Equal(binding, now[i]) {
			return nil, rpc.Denied("the %s %s changed after approval was asked: run it again to ask anew", binding.Kind, binding.Path)
		}
	}
	if j.result.Script != asked.result.Script {
		return nil, rpc.Denied("the command resolves to other programs than when approval was asked: run it again to ask anew")
	}
	return j, nil
}

// grant stores the rules that the person was shown. A pool's are with the gateway by now.
func (r *Runner) grant(agentID string, offers []gate.Offer, resolution *pb.Resolution, answer *pb.Answer) error {
	i := slices.IndexFunc(offers, func(offer gate.Offer) bool { return offer.Scope == resolution.Scope })
	switch {
	case i < 0:
		return errors.New("none was offered")
	case r.Pool != "" && (answer.GetTicket().GetGrant() == nil || answer.WhyNotGranted != ""):
		return errors.New(cmp.Or(answer.WhyNotGranted, "the approver signed no grant"))
	case r.Pool != "":
		return nil
	}
	rules := make([]config.Rule, len(offers[i].Rules))
	for n, rule := range offers[i].Rules {
		if resolution.Duration != nil {
			rule.ExpiresAt = float64(time.Now().Add(resolution.Duration.AsDuration()).UnixMilli())
		}
		rules[n] = rule
	}
	_, err := approvalsfile.Add(r.Home, agentID, approvalsfile.Allowlist, rules...)
	return err
}
