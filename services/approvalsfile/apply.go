package approvalsfile

import (
	"errors"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// RuleOf returns the rule that an edit adds, counting its lifetime from now on this machine's clock.
func RuleOf(add *pb.PolicyEdit_Rule) config.Rule {
	rule := config.Rule{Pattern: add.Pattern, ArgPattern: add.ArgPattern, Reason: add.Reason}
	if add.Lifetime != nil {
		rule.ExpiresAt = float64(time.Now().Add(add.Lifetime.AsDuration()).UnixMilli())
	}
	return rule
}

// Apply makes an operator's edit, from this machine or from the gateway, and returns how many rules it changed.
func Apply(home string, edit *pb.PolicyEdit) (int, error) {
	switch change := edit.Change.(type) {
	case *pb.PolicyEdit_Preset:
		return 1, AddPreset(home, edit.Agent, change.Preset)
	case *pb.PolicyEdit_Remove:
		return Remove(home, edit.Agent, change.Remove)
	case *pb.PolicyEdit_Add:
		if list := List(change.Add.List); list == Allowlist || list == Asklist || list == Denylist {
			added, err := Add(home, edit.Agent, list, RuleOf(change.Add))
			return len(added), err
		}
	}
	return 0, errors.New("the edit names no change that this version knows")
}
