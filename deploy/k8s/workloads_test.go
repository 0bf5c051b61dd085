//go:build k8s

package k8s

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

const withPools = `
gateway: {persistence: {enabled: false}}
approver: {persistence: {enabled: false}}
agents:
  coder: {serviceAccounts: [coder], mode: ask, allowlist: [hostname], denylist: [rm], exec: {host: node, worker: pool=build}}
pools:
  build: {drainSeconds: 5, labels: {zone: a}}
  edge: {kind: DaemonSet, drainSeconds: 5}`

const coderPod = `
apiVersion: v1
kind: Pod
metadata: {name: coder, labels: {test: coder}}
spec:
  serviceAccountName: coder
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes:
    - name: reins
      projected:
        sources: [{serviceAccountToken: {path: token, audience: reins}}, {secret: {name: reins-ca, items: [{key: tls.crt, path: ca.pem}]}}]
  containers:
    - name: main
      image: %q
      imagePullPolicy: Never
      command: [sleep, "86400"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: reins, mountPath: /run/reins}]
      env:
        - {name: REINS_GATEWAY_ADDRESS, value: "reins-gateway:7420"}
        - {name: REINS_TOKEN_FILE, value: /run/reins/token}
        - {name: REINS_CA_FILE, value: /run/reins/ca.pem}`

func TestWorkloadsRunOnPools(t *testing.T) {
	r := newRelease(t)
	r.install(withPools)
	r.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: coder, labels: {test: coder}}}`)
	r.apply(coderPod, r.image)
	w := r.gateway()
	r.kubectl("wait", "--for=condition=Ready", "pod/coder", "--timeout", patience.String())
	pod := r.pods("pool-build")[0]
	r.wantIn(r.kubectl("exec", "coder", "--", "reins", "exec", "--", "hostname"), pod)
	r.wantIn(r.reins("gateway", "nodes", "list"), "zone=a", "edge-"+r.kubectl("get", "pod", r.pods("pool-edge")[0], "-o", "jsonpath={.spec.nodeName}"))

	token := r.kubectl("exec", "coder", "--", "cat", "/run/reins/token")
	exec := func(token, command string) harness.Reply {
		return w.Send(token, harness.Args{"tool": "exec", "args": harness.Args{"command": command}})
	}
	exec(token, "hostname").Exited(0, pod+"\n")
	exec(token, "rm -f nothing").Refused(http.StatusForbidden, "agents.coder.denylist")
	exec(r.kubectl("create", "token", "default", "--audience", "reins"), "true").Refused(http.StatusForbidden, r.namespace+"/default", "workloads.serviceAccounts")
	exec(r.kubectl("create", "token", "coder"), "true").Refused(http.StatusUnauthorized, "audience")
	exec(r.kubectl("exec", pod, "--", "cat", "/etc/reins/pool/token"), "true").Refused(http.StatusForbidden, "can only join")

	asked := exec(token, "touch made").Pending()
	r.reins("approver", "approve", asked.ApprovalID, "allow-always")
	r.await("the command", func() (string, bool) {
		polled := w.Send(token, harness.Args{"tool": "process", "args": harness.Args{"action": "poll", "sessionId": asked.SessionID}})
		return polled.String(), polled.ExitCode != nil
	})
	r.kubectl("delete", "pod", pod)
	r.await("the next pod alone", func() (string, bool) {
		nodes, err := w.Nodes("pool=build")
		r.must(err)
		return fmt.Sprint(nodes), len(nodes) == 1 && nodes[0].Name != pod && nodes[0].Connected
	})
	exec(token, "touch made").Exited(0, "")
	r.wantIn(r.reins("gateway", "policy", "revoke", "--node", "build", "--agent", "coder", asked.ApprovalID), "touch")
	exec(token, "touch made").Pending()

	if _, err := r.tryInstall(withPools, "pools: {build: {rules: {defaults: {aks: always}}}}"); err == nil || !strings.Contains(err.Error(), "aks") {
		t.Errorf("a misspelt key of a pool: %v", err)
	}
}
