//go:build k8s

package k8s

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
)

const (
	chart = "../helm/reins"
	// patience is how long a test waits for the cluster. It is no measure of speed.
	patience = 4 * time.Minute
)

// release is the chart, under the name reins, in a restricted namespace that ends with the test.
type release struct {
	t         *testing.T
	namespace string
	// image is Reins's own, which also serves the tests' other pods.
	image string
}

// newRelease makes the namespace, and installs nothing yet.
func newRelease(t *testing.T) *release {
	t.Helper()
	r := &release{t: t, namespace: "reins-test-" + strings.ToLower(rand.Text()[:6])}
	var err error
	r.image, err = reinsImage()
	r.must(err)
	r.newNamespace(r.namespace, "restricted")
	r.deleteAtEnd("namespace", r.sandboxNamespace())
	t.Cleanup(func() {
		if t.Failed() {
			for _, args := range [][]string{{"get", "pods", "-o", "wide"}, {"get", "events"}, {"logs", "-l", "app.kubernetes.io/name", "--all-containers", "--prefix", "--tail=60", "--ignore-errors"}} {
				output, _ := r.command(args...).CombinedOutput()
				t.Logf("kubectl %s:\n%s", args, output)
			}
		}
		if !kept() {
			// The release may have objects outside its namespace.
			_, _ = r.helm("", "uninstall", "reins", "--ignore-not-found")
		}
	})
	return r
}

// kept leaves what the tests made, to be looked at.
func kept() bool { return os.Getenv("K8S_KEEP") != "" }

func (r *release) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// newNamespace enforces a level of Pod Security.
func (r *release) newNamespace(name, level string) {
	r.t.Helper()
	r.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: %s}}}`, name, level)
	r.deleteAtEnd("namespace", name)
	r.kubectl("wait", "-n", name, "--for=create", "serviceaccount/default", "--timeout", patience.String())
}

func (r *release) deleteAtEnd(kind, name string) {
	if !kept() {
		r.t.Cleanup(func() { r.kubectl("delete", kind, name, "--wait=false", "--ignore-not-found") })
	}
}

// command returns kubectl, in the namespace.
func (r *release) command(args ...string) *exec.Cmd {
	return exec.Command("kubectl", append([]string{"-n", r.namespace}, args...)...)
}

func run(cmd *exec.Cmd, stdin string) (string, error) {
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s%s", cmd, err, stdout, stderr.Bytes())
	}
	return strings.TrimSpace(string(stdout)), err
}

// kubectl must succeed, and returns its stdout, trimmed.
func (r *release) kubectl(args ...string) string {
	r.t.Helper()
	output, err := run(r.command(args...), "")
	r.must(err)
	return output
}

// apply takes YAML with Sprintf's verbs. Objects that name no namespace go into the release's.
func (r *release) apply(format string, args ...any) {
	r.t.Helper()
	manifest := fmt.Sprintf(format, args...)
	cmd := r.command("apply", "-f", "-")
	if strings.Contains(manifest, "namespace: ") {
		cmd = exec.Command("kubectl", "apply", "-f", "-")
	}
	_, err := run(cmd, manifest)
	r.must(err)
}

func (r *release) helm(stdin string, args ...string) (string, error) {
	return run(exec.Command("helm", append([]string{"-n", r.namespace}, args...)...), stdin)
}

// tryInstall is an upgrade that waits until all is ready.
func (r *release) tryInstall(values ...string) (string, error) {
	return r.upgrade([]string{"--wait"}, values...)
}

// upgrade installs or upgrades with values in YAML, of which later ones win.
func (r *release) upgrade(flags []string, values ...string) (string, error) {
	repository, tag, _ := strings.Cut(r.image, ":")
	args, dir := append([]string{"upgrade", "--install", "reins", chart, "--timeout", patience.String()}, flags...), r.t.TempDir()
	for i, text := range append([]string{fmt.Sprintf("image: {repository: %s, tag: %q, pullPolicy: Never}", repository, tag)}, values...) {
		path := fmt.Sprintf("%s/%d.yaml", dir, i)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return "", err
		}
		args = append(args, "-f", path)
	}
	return r.helm("", args...)
}

// install is tryInstall that must succeed, and returns the notes.
func (r *release) install(values ...string) string {
	r.t.Helper()
	notes, err := r.tryInstall(values...)
	r.must(err)
	return notes
}

// uninstall requires that nothing stays but the keys, the volumes' claims and what the test made itself.
func (r *release) uninstall() {
	r.t.Helper()
	_, err := r.helm("", "uninstall", "reins", "--wait", "--timeout", patience.String())
	r.must(err)
	staying := []string{
		"secret/reins-ca", "secret/reins-gateway", "secret/reins-approver", "persistentvolumeclaim/reins-gateway", "persistentvolumeclaim/reins-approver",
		"configmap/kube-root-ca.crt", "serviceaccount/default",
	}
	r.await("what the release made to go", func() (string, bool) {
		left := strings.Fields(r.kubectl("get", "all,secrets,configmaps,pvc,serviceaccounts,roles,rolebindings,pdb,networkpolicies,ingresses", "-l", "!test", "-o", "name"))
		left = slices.DeleteFunc(left, func(name string) bool { return slices.Contains(staying, name) })
		return fmt.Sprint(left), len(left) == 0
	})
}

// await waits for a condition, which also says what it sees.
func (r *release) await(what string, holds func() (string, bool)) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		if seen, ok := holds(); ok {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %s", what, seen)
		}
	}
}

// pods returns the names of a component's pods that are not being deleted.
func (r *release) pods(component string) []string {
	r.t.Helper()
	return strings.Fields(r.kubectl("get", "pods", "-l", "app.kubernetes.io/component="+component, "-o",
		`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}`))
}

// cli returns `reins` in a pod of the gateway or the approver.
func (r *release) cli(component string, args ...string) *exec.Cmd {
	return r.command(append([]string{"exec", "-i", r.pods(component)[0], "--", "reins"}, args...)...)
}

// reins is cli that must succeed, and returns its stdout, trimmed.
func (r *release) reins(component string, args ...string) string {
	r.t.Helper()
	output, err := run(r.cli(component, args...), "")
	r.must(err)
	return output
}

// startPod runs a script in a restricted pod of the test's own, and waits until it is ready. More fields of its container may follow.
func (r *release) startPod(name, image string, user int, script, more string) {
	r.t.Helper()
	r.apply(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {test: %[1]s, app.kubernetes.io/name: test}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: %d, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: tmp, emptyDir: {}}]
  containers:
    - {name: main, image: %q, imagePullPolicy: IfNotPresent, command: [sh, -ec, %q], volumeMounts: [{name: tmp, mountPath: /tmp}],
       securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, %s}`, name, user, image, script, more)
	r.kubectl("wait", "--for=condition=Ready", "pod/"+name, "--timeout", patience.String())
}

// gateway returns the HTTP door as an agent's pod sees it: through the Service, with its certificate checked.
func (r *release) gateway() *harness.World {
	r.t.Helper()
	r.startPod("agent", r.image, 65532, "exec sleep 86400", "")
	ca, err := base64.StdEncoding.DecodeString(r.kubectl("get", "secret", "reins-ca", "-o", `jsonpath={.data.tls\.crt}`))
	r.must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := &http.Client{Transport: &http.Transport{DialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return harness.Remote(r.t, "https://reins-gateway."+r.namespace+".svc:7421", client, func(args ...string) *exec.Cmd { return r.cli("gateway", args...) })
}

// dial connects from the pod "agent", which needs no route into the cluster and, unlike a port-forward, outlives the server's pod.
func (r *release) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	cmd := r.command("exec", "-i", "agent", "--", "nc", host, port)
	near, far := net.Pipe()
	cmd.Stdout, cmd.Stderr = far, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	} else if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stdin, far)
		_ = stdin.Close()
	}()
	go func() {
		_ = cmd.Wait()
		_ = far.Close()
	}()
	return near, nil
}
