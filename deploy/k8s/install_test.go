//go:build k8s

package k8s

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

// startNode joins a pod with a reusable code.
func (r *release) startNode(name string) {
	r.t.Helper()
	code := r.reins("gateway", "pair", "--reusable")
	r.startPod(name, r.image, 65532, "exec reins-node --name "+name+" --join "+code, "readinessProbe: {exec: {command: [reins-node, ready]}, periodSeconds: 1, timeoutSeconds: 5}")
}

func (r *release) wantIn(text string, words ...string) {
	r.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

// refused requires that an install or upgrade fails, and says why.
func (r *release) refused(reason string, values ...string) {
	r.t.Helper()
	_, err := r.tryInstall(values...)
	r.wantIn(fmt.Sprint(err), reason)
}

// ask starts a command that waits for a person.
func (r *release) ask(w *harness.World) (session, id string) {
	r.t.Helper()
	session = w.Exec("echo allowed", harness.Args{"ask": "always", "yieldMs": 3000}).OK().SessionID
	r.await("the request", func() (string, bool) {
		polled := w.Process("poll", session)
		id = polled.ApprovalID
		return polled.String(), id != ""
	})
	return session, id
}

func (r *release) allow(w *harness.World, session, id string) {
	r.t.Helper()
	r.wantIn(r.reins("approver", "approvals", "list"), "echo allowed")
	r.reins("approver", "approve", id, "allow-once")
	w.Finish(session).Exited(0, "allowed\n")
}

// approves has a command wait for a person, who allows it at the approver.
func (r *release) approves(w *harness.World) {
	r.t.Helper()
	session, id := r.ask(w)
	r.allow(w, session, id)
}

const onWorker = "config: {tools: {exec: {host: node, worker: worker}}}"

func TestTheDefaultInstallKeepsItsKeysAndState(t *testing.T) {
	r := newRelease(t)
	r.volumes("reins-gateway", "reins-approver")
	r.wantIn(r.install(), "reins status")
	w := r.gateway()
	w.Exec("true", harness.Args{"host": "gateway"}).Refused(http.StatusForbidden, "gateway")
	r.startNode("worker")

	// Each has only its own keys, and the CLI starts nothing.
	const keys = "cd /etc/reins/identity; echo *.key; ps -o comm | grep reins-"
	for component, want := range map[string]string{
		"gateway": "ca.key request-hash.key\nreins-gateway", "approver": "approver.key console-approver.key decider-ca.key ticket.key\nreins-approver",
	} {
		r.wantIn(r.reins(component, "status"), "elsewhere")
		if _, err := run(r.cli(component, "up"), ""); err == nil {
			t.Errorf("`reins up` worked in the %s's pod", component)
		} else if got := r.kubectl("exec", r.pods(component)[0], "--", "sh", "-c", keys); got != want {
			t.Errorf("the %s has %q, want %q", component, got, want)
		}
	}
	r.wantIn(r.reins("approver", "console", "--print-url"), ":7423/signin#")

	// A mistake stops an upgrade before it touches anything, and a setting applies without a restart.
	pod := r.pods("gateway")[0]
	r.refused("mdoe", "config: {tools: {exec: {mdoe: ask}}}")
	r.install(onWorker)
	r.await("the new setting", func() (string, bool) {
		output, _ := run(r.cli("gateway", "exec", "--", "hostname"), "")
		return output, output == "worker"
	})
	r.wantIn(r.pods("gateway")[0], pod)
	r.approves(w)

	// The token, the node and its session outlive even the release.
	session := w.Start("echo before; until [ -e /tmp/go ]; do sleep 0.1; done; echo after")
	w.See(session, "before")
	r.uninstall()
	r.install(onWorker)
	r.kubectl("exec", "worker", "--", "touch", "/tmp/go")
	w.Finish(session).Exited(0, "before\nafter\n")
	r.approves(w)
	r.uninstall()
}

func TestTheGatewaysHostHasNoneOfItsSecrets(t *testing.T) {
	r := newRelease(t)
	r.install(inMemory, "gateway: {host: {enabled: true}}")
	w := r.gateway()
	w.Exec("echo /etc/reins/identity/*.key $REINS_HOME/identity/*.pem /var/run/secrets/*").Exited(0,
		"/etc/reins/identity/node.key /var/lib/reins/state/identity/ca.pem /var/lib/reins/state/identity/node.pem /var/run/secrets/*\n")
	if got := r.reins("gateway", "exec", "--", "echo hello ${REINS_APPROVER_ADDRESS-}"); got != "hello" {
		t.Errorf("got %q", got)
	}
	r.approves(w)
	r.uninstall()
}
