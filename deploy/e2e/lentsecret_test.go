//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

// The caller's shell has expanded the variable, so only its environment tells that the word is a secret.
func TestALentSecretReachesOnlyThoseWhoDecide(t *testing.T) {
	const secret = "hunter2-hunter2-hunter2"
	w, model := newWorld(t), harness.NewModel(t)
	room := newChatRoom(w, "webhook")
	setReviewerKey(w, harness.ModelKey)
	model.Decide("allow", "fine")
	w.Config(fmt.Sprintf(`{tools: {exec: {mode: "auto", reviewer: {endpoint: "%s/v1", model: "small", apiKey: {file: "reviewer.key"}}}},
		approvals: {exec: {targets: [%s]}}}`, model.URL, room.target(0)))
	w.Up()
	viewer := w.SignIn("--level", "viewer")
	w.Env = append(w.Env, "DEPLOY_TOKEN="+secret)
	var seen []string
	for _, call := range [][]string{{"exec", "--", "basename " + secret}, {"exec", "-e", "TARGET=" + secret, "--", "basename x"}} {
		exec := w.Command(call...)
		w.Must(exec.Start())
		id := awaitRequest(w).ID
		room.offers(room.shows(id, "holds a secret"), "Deny")
		wantText(w, w.CLI("approvals", "show", id), secret)
		seen = append(seen, viewer.Fetch("/api/approvals/"+id).Body)
		w.CLI("approve", id, "deny", "--reason", "not with "+secret)
		room.shows(id, "was denied")
		if seen = append(seen, viewer.Fetch("/api/approvals/"+id).Body); exec.Wait() == nil {
			t.Error("it ran")
		}
	}
	if all := fmt.Sprint(seen, room.Messages(), model.Questions(), w.CLI("audit", "--json")); strings.Contains(all, "hunter2") {
		t.Errorf("the secret is in %s", all)
	}
}
