package approvalsfile

import (
	"errors"
	"fmt"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// RuleOf returns the rule that an edit adds, counting its lifetime from now on this machine's clock.
func RuleOf(add *pb.PolicyEdit_Rule) config.Rule {
	rule := config.Rule{Pattern: add.Pattern, ArgPattern: add.ArgPattern, Reason: add.Reason, Approvers: int(add.Approvers)}
	if add.Lifetime != nil {
		rule.ExpiresAt = float64(time.Now().Add(add.Lifetime.AsDuration()).UnixMilli())
	}
	return rule
}

// Apply makes an operator's edit, from this machine or from the gateway, and says what it changed.
func Apply(home string, edit *pb.PolicyEdit) (*pb.OwnPolicy, error) {
	switch change := edit.Change.(type) {
	case *pb.PolicyEdit_Preset:
		return &pb.OwnPolicy{Changed: 1}, AddPreset(home, edit.Agent, change.Preset)
	case *pb.PolicyEdit_Remove:
		removed, err := Remove(home, edit.Agent, List(edit.RemoveFrom), change.Remove)
		return &pb.OwnPolicy{Changed: int32(len(removed)), Removed: removed}, err
	case *pb.PolicyEdit_Add:
		if list := List(change.Add.List); list == Allowlist || list == Asklist || list == Denylist {
			if problem := config.Unmatchable(change.Add.Pattern); problem != "" {
				return nil, fmt.Errorf("the pattern %s", problem)
			}
			added, err := Add(home, edit.Agent, list, RuleOf(change.Add))
			return &pb.OwnPolicy{Changed: int32(len(added))}, err
		}
	}
	return nil, errors.New("the edit names no change that this version knows")
}
