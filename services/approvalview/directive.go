package approvalview

import (
	"errors"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Directive is `/approve ID DECISION [REASON]`.
type Directive struct {
	ID       string
	Decision pb.Decision
	Reason   string
}

var errDirective = errors.New("use /approve ID allow-once|allow-always|deny [REASON]")

// ParseDirective reads the words after /approve.
func ParseDirective(text string) (Directive, error) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return Directive{}, errDirective
	}
	decisions := []pb.Decision{pb.Decision_DECISION_ALLOW_ONCE, pb.Decision_DECISION_ALLOW_ALWAYS, pb.Decision_DECISION_DENY}
	i := slices.IndexFunc(decisions, func(decision pb.Decision) bool { return strings.EqualFold(words[1], Decision(decision)) })
	if i < 0 {
		return Directive{}, errDirective
	}
	return Directive{words[0], decisions[i], strings.Join(words[2:], " ")}, nil
}
