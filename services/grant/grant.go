// Package grant signs and checks an allow-always that counts on all nodes of a pool, or in all sandboxes. A gateway only
// keeps grants: it can neither make one nor use one for another pool or agent, or past its time.
package grant

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
)

const (
	// domain keeps a signature from meaning anything else.
	domain = "reins.v1.Grant\x00"
	// maxDays bounds how long a gateway could go on presenting a grant that was revoked.
	maxDays = 90
)

// ReasonPrefix begins the reason of each rule of a grant.
const ReasonPrefix = "granted to the pool "

// Sandboxes is the pool of all sandboxes, and no other's name. What is allowed there must not count on the gateway's host.
const Sandboxes = "@sandboxes"

// Offer returns an offer of rules to a whole pool.
func Offer(scope pb.Scope, pool string, rules []config.Rule) *pb.Offer {
	offer := &pb.Offer{Scope: scope}
	for _, rule := range rules {
		granted := &pb.Grant_Rule{Pattern: rule.Pattern, ArgPattern: rule.ArgPattern, ExactArgs: rule.Args != nil, Args: rule.Args, Cwd: rule.Cwd}
		offer.Rules, offer.Granted = append(offer.Rules, describe(granted, pool)), append(offer.Granted, granted)
	}
	return offer
}

func describe(rule *pb.Grant_Rule, pool string) string {
	matches := strings.TrimSuffix(approvalsfile.Describe(ruleOf(rule)), ", until revoked")
	if pool == Sandboxes {
		return fmt.Sprintf("%s, in each of this agent's sandboxes, for at most %d days", matches, maxDays)
	}
	return fmt.Sprintf("%s, on every node of the pool %q, for at most %d days", matches, pool, maxDays)
}

func ruleOf(granted *pb.Grant_Rule) config.Rule {
	rule := config.Rule{Pattern: granted.Pattern, ArgPattern: granted.ArgPattern, Cwd: granted.Cwd}
	if granted.ExactArgs {
		rule.Args = append([]string{}, granted.Args...)
	}
	return rule
}

// Sign returns the grant that a decision makes, or nil. It signs only rules that are what the person was shown.
func Sign(key ed25519.PrivateKey, asked *pb.Approval, resolution *pb.Resolution) (*pb.Grant, error) {
	subject := asked.Subject
	i := slices.IndexFunc(subject.Offers, func(offer *pb.Offer) bool { return offer.Scope == resolution.Scope })
	if subject.Pool == "" || resolution.Decision != pb.Decision_DECISION_ALLOW_ALWAYS || i < 0 ||
		!slices.EqualFunc(subject.Offers[i].Granted, subject.Offers[i].Rules, func(rule *pb.Grant_Rule, shown string) bool {
			_, problem := ruleOf(rule).Check()
			return problem == "" && describe(rule, subject.Pool) == shown
		}) {
		return nil, nil
	}
	lifetime := maxDays * 24 * time.Hour
	if resolution.Duration != nil {
		lifetime = min(lifetime, resolution.Duration.AsDuration())
	}
	encoded, err := proto.Marshal(&pb.Grant_Claims{
		ApprovalId: asked.Id, Pool: subject.Pool, AgentId: subject.AgentId, Rules: subject.Offers[i].Granted,
		ExpiresAt: timestamppb.New(resolution.DecidedAt.AsTime().Add(lifetime)), DecidedBy: resolution.DecidedBy,
	})
	return &pb.Grant{Claims: encoded, Signature: ed25519.Sign(key, append([]byte(domain), encoded...))}, err
}

// Verify returns a grant's rules if the approver made it for this pool and agent. They expire with it.
func Verify(key ed25519.PublicKey, signed *pb.Grant, pool, agentID string) ([]config.Rule, error) {
	claims := &pb.Grant_Claims{}
	switch {
	case len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, append([]byte(domain), signed.GetClaims()...), signed.GetSignature()) || proto.Unmarshal(signed.Claims, claims) != nil:
		return nil, errors.New("the grant is not signed by the approver")
	case claims.Pool != pool:
		return nil, errors.New("the grant is for another pool")
	case claims.AgentId != agentID:
		return nil, errors.New("the grant is for another agent")
	}
	return Rules(claims), nil
}

// Rules returns what claims allow, each rule with the id of the approval.
func Rules(claims *pb.Grant_Claims) []config.Rule {
	rules := make([]config.Rule, len(claims.Rules))
	for i, granted := range claims.Rules {
		rule := ruleOf(granted)
		rule.ID, rule.Source, rule.ExpiresAt = claims.ApprovalId, config.SourceAllowAlways, float64(claims.ExpiresAt.AsTime().UnixMilli())
		rule.Reason = ReasonPrefix + claims.Pool + " by " + claims.DecidedBy
		rules[i] = rule
	}
	return rules
}
