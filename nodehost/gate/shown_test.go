//go:build unix

package gate

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
)

// described returns the request for a command, as a person sees it.
func (f *fixture) described(command string) string {
	r := f.request(command)
	r.Env = append(r.Env, "API_TOKEN=hunter2")
	result := Check(r)
	return approvalview.Describe(&pb.Approval{Subject: &pb.Subject{Judgement: result.Judgement, Bindings: result.Bindings()}})
}

func TestRequestShowsExpansions(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	for command, wanted := range map[string][]string{
		"touch $HOME/zz $NOPE/x *.txt '$a'": {
			f.bin + "/touch $HOME/zz $NOPE/x *.txt '$a'", "$HOME/zz → " + f.home + "/zz\n", "$NOPE/x → /x\n", "*.txt → b.txt notes.txt\n",
		},
		`touch $NOPE "$TWO" $TWO`: {"$NOPE → (nothing)\n", `"$TWO" → 'x y'`, "$TWO → x y\n"},
		"touch $(date) $?":        {"$(date) → not known", "$? → not known"},
		"touch $API_TOKEN":        {"$API_TOKEN → a secret"},
		"touch ../identity/*":     {"→ something in Reins's own state"},
		"date | sh":               {"can't be bound"},
	} {
		got := f.described(command)
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("%q lacks %q:\n%s", command, want, got)
			}
		}
	}
}

func TestRequestShowsNoSecretOrPlaceholder(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	f.rules(`"asklist": ["touch"], "denylist": ["no"]`)
	for _, command := range []string{
		"touch a$API_TOKEN", "A=$API_TOKEN; B=$A; touch $B", "sh $API_TOKEN", `ssh host "touch $API_TOKEN"`, `eval "touch $API_TOKEN"`, "./$API_TOKEN", "cd $API_TOKEN; touch a",
		`eval "$(date)"`, `sh -c "touch $(date)"`, `"$(date)/touch" a`, `eval "if $(date)"`, `eval "$(date)" | sh`, "A=$(date); touch $A",
	} {
		if got := f.described(command); strings.Contains(got, "hunter2") || strings.Contains(got, "${_}") {
			t.Errorf("%q:\n%s", command, got)
		}
	}
	f.mode = "full"
	const command = `eval "$(ssh-agent)"`
	if got := f.check("date; " + command).Judgement.Reason; !strings.HasPrefix(got, fmt.Sprintf("%q needs approval", command)) {
		t.Errorf("the reason is %s", got)
	}
}
