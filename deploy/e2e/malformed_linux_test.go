package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/services/identity"
)

func TestMalformedCallsOfAReplica(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	w, all := r.owner, callers{}
	db := w.Database("gateway")
	defer db.Close()
	var ports string
	w.Must(db.QueryRowContext(t.Context(), `SELECT address FROM replicas ORDER BY id LIMIT 1`).Scan(&ports))
	all.add(w, "a replica", strings.Fields(ports)[0], credential(w, identity.ID{Role: identity.Gateway, Name: identity.Local}))
	sound := soundValues(w)
	addRuns(w, sound)
	for _, method := range methods(func(service string) bool { return service == "ReplicaService" }) {
		all.pester(w, method, sound)
	}
	r.other.Exec("echo well").Exited(0, "well\n")
}

// The sandbox has no allowHosts, so nothing is looked up or dialed.
func TestMalformedCallsOfASandbox(t *testing.T) {
	w, _ := podWorld(t)
	pod, all := podOf(w), callers{}
	var cluster struct{ Listen string }
	for _, pair := range w.Env {
		if settings, found := strings.CutPrefix(pair, "REINS_PODS="); found {
			w.Must(json.Unmarshal([]byte(settings), &cluster))
		}
	}
	all.add(w, "a stranger", cluster.Listen, credential(w, identity.ID{}))
	all.add(w, "a sandbox", cluster.Listen, credential(w, identity.ID{Role: identity.Sandbox, Name: pod}))
	sound := soundValues(w)
	sound["pod!"] = []string{pod}
	for _, method := range methods(func(service string) bool {
		return slices.Contains([]string{"LinkService", "SandboxLinkService", "PodService"}, service)
	}) {
		all.pester(w, method, sound)
	}
	w.Send(w.Token("bystander"), args{"tool": "exec", "args": args{"command": "echo well", "yieldMs": hung.Milliseconds()}}).Exited(0, "well\n")
}
