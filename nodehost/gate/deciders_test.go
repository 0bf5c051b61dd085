//go:build unix

package gate

import (
	"testing"

	"github.com/reins/reins/services/config"
)

func TestTheRuleWithTheMostApproversCounts(t *testing.T) {
	f := newFixture(t)
	f.mode = "full"
	f.rules(`"askFallback": "full", "asklist": ["git", {"pattern": "git", "argPattern": "^push", "approvers": 2}, {"pattern": "ssh", "approvers": 3}]`)
	for command, want := range map[string]int32{
		"git status": 0, "git push": 2, "git status; env git push": 2, "sh -c 'git push'": 2, `git "$(cat notes.txt)"`: 2,
		"git push && ssh x": 3, `"$(cat notes.txt)" push`: 3,
	} {
		if result := f.check(command); result.Judgement.Verdict != ask || result.Judgement.Approvers != want || result.Fallback != (want == 0) {
			t.Errorf("%s: fallback %v, and %v", command, result.Fallback, result.Judgement)
		}
	}
	if result := CheckPatch(f.request(""), []string{f.state + "/" + config.ApprovalsFileName}); result.Judgement.Approvers != 3 || result.Fallback {
		t.Errorf("a patch of the rules: fallback %v, and %v", result.Fallback, result.Judgement)
	}
}
