//go:build k8s

package k8s

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/image"
	"github.com/reins/reins/services/sandbox"
)

func (r *release) sandboxNamespace() string { return r.namespace + "-reins-sandboxes" }

// sandboxes returns a view in which kubectl has the sandboxes' namespace.
func (r *release) sandboxes() *release {
	view := *r
	view.namespace = r.sandboxNamespace()
	return &view
}

// sandboxPods returns the names of those with a label, and that are not being deleted.
func (r *release) sandboxPods(selector string) []string {
	r.t.Helper()
	return strings.Fields(r.sandboxes().kubectl("get", "pods", "-l", selector, "-o",
		`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}`))
}

// warmPod waits for the pool's one pod to have a link.
func (r *release) warmPod() (name string) {
	r.t.Helper()
	r.await("a warm pod", func() (string, bool) {
		name = strings.Join(r.sandboxPods("!reins/scope"), " ")
		log, _ := run(r.sandboxes().command("logs", name, "-c", "sandbox"), "")
		return name + log, strings.Contains(log, "connected to the gateway")
	})
	return name
}

// inSandbox runs a command as an agent, until it no longer hears that its pod is still starting.
func (r *release) inSandbox(agent, command string) (said string) {
	r.t.Helper()
	r.await("the sandbox of "+agent, func() (string, bool) {
		output, err := run(r.cli("gateway", "exec", "--agent", agent, "--", command), "")
		if said = output; err != nil {
			said = err.Error()
		}
		return said, !strings.Contains(said, "try again")
	})
	return said
}

func (r *release) uninstallWithSandboxes() {
	r.t.Helper()
	r.uninstall()
	r.await("the sandboxes to go", func() (string, bool) {
		left := r.sandboxes().kubectl("get", "pods,roles,rolebindings", "-o", "name")
		return left, left == ""
	})
}

const sandboxAgents = `config: {agents: {entries: {
  keyed: {sandbox: {allowHosts: [%q], kubernetes: {warmPods: 0, secrets: [{name: api}, {name: api, mountPath: /etc/api}]}}},
  unpulled: {sandbox: {kubernetes: {warmPods: 0, image: localhost/no-such-image, imagePullPolicy: Never}}},
  unplaced: {sandbox: {kubernetes: {warmPods: 0, nodeSelector: {no: such}}}},
  unmounted: {sandbox: {kubernetes: {warmPods: 0, secrets: [{name: absent, mountPath: /etc/absent}]}}},
  unadmitted: {sandbox: {kubernetes: {warmPods: 0, runtimeClassName: absent}}},
  bare: {sandbox: {kubernetes: {warmPods: 0, image: %q, imagePullPolicy: Never}}},
  small: {sandbox: {limits: {memory: 128m}, kubernetes: {warmPods: 0}}},
  jailed: {sandbox: {backend: bwrap}}}}}`

func TestSandboxPods(t *testing.T) {
	whole := newRelease(t)
	noShell, err := toolsImage("true")
	whole.must(err)
	whole.startPod("web", whole.image, 65532, "cd /tmp; echo hello > index.html; exec httpd -f -p 8000", "readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}")
	web := whole.kubectl("get", "pod", "web", "-o", "jsonpath={.status.podIP}")
	whole.install(whole.postgres(), "gateway: {replicas: 2}", fmt.Sprintf(sandboxAgents, web+":8000", noShell))
	door := whole.gateway()
	step := func(name string, body func(*release, *harness.World)) {
		t.Run(name, func(t *testing.T) { body(whole.in(t), door.For(t)) })
	}

	var first string
	step("a warm pod is taken once, and replaced", func(r *release, w *harness.World) {
		first = r.warmPod()
		w.Exec("hostname; ls -d /var/run/secrets /run/reins/host/key 2>/dev/null; env | grep -c REINS_POD; cat /proc/1/environ 2>/dev/null").Exited(1, first+"\n0\n")
		for _, pod := range r.pods("gateway") {
			r.wantIn(r.kubectl("exec", pod, "--", "reins", "exec", "--", "hostname"), first)
			r.wantIn(r.kubectl("exec", pod, "--", "reins", "sandbox", "list"), first)
			r.wantIn(r.kubectl("exec", pod, "--", "reins", "sandbox", "explain"), first)
		}
		if next := r.warmPod(); next == first || r.inSandbox("other", "hostname") != next {
			r.t.Errorf("another agent did not get the next warm pod, %s", next)
		}
		r.approves(w)
	})

	step("a pod has its Secrets and its allowHosts", func(r *release, _ *harness.World) {
		r.sandboxes().kubectl("create", "secret", "generic", "api", "--from-literal=API_TOKEN=made-up")
		r.wantIn(r.inSandbox("keyed", "echo $API_TOKEN $(cat /etc/api/API_TOKEN)"), "made-up made-up")
		r.wantIn(r.inSandbox("keyed", "wget -qO- http://"+web+":8000"), "hello")
		r.wantIn(r.inSandbox("keyed", "wget -qO- http://"+web+":8001"), "sandbox.allowHosts")
	})

	step("a pod that can't start gives the reason", func(r *release, w *harness.World) {
		before := len(r.sandboxPods("reins/scope"))
		for agent, reason := range map[string]string{
			"unpulled": "ErrImageNeverPull", "unplaced": "didn't match Pod's node affinity/selector", "unmounted": `secret "absent" not found`,
			"unadmitted": `RuntimeClass "absent" not found`, "bare": "shell", "jailed": "only one of the gateway's replicas",
		} {
			r.wantIn(r.inSandbox(agent, "true"), "nothing was run", reason)
		}
		w.Await("all of them to go but the one that waits for a node", func() bool { return len(r.sandboxPods("reins/scope")) <= before+1 })
	})

	step("a session outlives the gateway's pods", func(r *release, w *harness.World) {
		session := w.Start("echo >> ran; echo before; until [ -e go ]; do sleep 0.1; done; wc -l < ran")
		w.See(session, "before")
		for _, pod := range r.pods("gateway") {
			r.kubectl("delete", "pod", pod)
			r.awaitRollout()
		}
		w.Exec("touch go; hostname").Exited(0, first+"\n")
		w.Finish(session).Exited(0, "before\n1\n")
	})

	step("a pod that runs out of memory says so", func(r *release, _ *harness.World) {
		r.wantIn(r.inSandbox("small", "tail /dev/zero"), "memory ran out")
		if said := r.inSandbox("small", "echo $((6*7))"); said != "42" {
			r.t.Error(said)
		}
	})

	step("a deleted pod ends its runs, and is replaced", func(r *release, w *harness.World) {
		session := w.Start("echo before; sleep 600")
		w.See(session, "before")
		r.sandboxes().kubectl("delete", "pod", first)
		w.Finish(session).Ended("failed", "lost")
		next := r.inSandbox("main", "hostname")
		r.reins("gateway", "sandbox", "recreate", next)
		if slices.Contains(r.sandboxPods("reins/scope"), next) {
			r.t.Errorf("%s is still there", next)
		}
		w.Exec("true", harness.Args{"host": "gateway"}).Refused(http.StatusForbidden)
	})
	whole.uninstallWithSandboxes()
}

// toolsImage has this machine's programs and their libraries, and nothing of Reins.
func toolsImage(programs string) (string, error) {
	var layer image.Layer
	sources := map[string]string{}
	for program := range strings.FieldsSeq(programs) {
		path, err := exec.LookPath(program)
		if err != nil {
			return "", err
		}
		sources["bin/"+program] = path
	}
	// It fails for a static program, and lists the others' libraries all the same.
	libraries, _ := exec.Command("ldd", slices.Collect(maps.Values(sources))...).Output()
	for _, match := range regexp.MustCompile(`/(\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		sources[match[1]] = "/" + match[1]
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		content, err := os.ReadFile(sources[name])
		if err != nil {
			return "", err
		}
		layer.File(name, 0o755, content)
	}
	built, err := layer.On(empty.Image, runtime.GOARCH, func(config *v1.Config) { config.Env = []string{"PATH=/bin"} })
	if err != nil {
		return "", err
	}
	return load("tools", built)
}

// The suite looks at the workspace's files, so it needs a folder that this machine and the node both have.
func TestAPodConforms(t *testing.T) {
	shared := os.Getenv("K8S_SHARED_DIR")
	if shared == "" {
		t.Skip("set K8S_SHARED_DIR to a folder that the cluster's one node has at the same path")
	}
	r := newRelease(t)
	workspace, err := os.MkdirTemp(shared, "workspace")
	r.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(workspace) })
	r.must(os.Chmod(workspace, 0o777))
	tools, err := toolsImage("bash busybox sh cat chmod cp cut dd env grep head id ln ls mkdir mv od perl printf rm sed seq setsid sleep stty tail tee touch tr true uname wc yes")
	r.must(err)
	r.install(inMemory, fmt.Sprintf("config: {agents: {defaults: {sandbox: {kubernetes: {warmPods: 0, workspaceClaim: work, image: %q, imagePullPolicy: Never}}}}}", tools))
	r.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s},
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %q}, claimRef: {namespace: %s, name: work}}}`, r.namespace, workspace, r.sandboxNamespace())
	r.deleteAtEnd("persistentvolume", r.namespace)
	r.sandboxes().apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: work},
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: %s, resources: {requests: {storage: 1Gi}}}}`, r.namespace)
	w := r.gateway()
	r.sandboxes().kubectl("wait", "pvc/work", "--for=jsonpath={.status.phase}=Bound", "--timeout", patience.String())
	r.wantIn(r.inSandbox("main", "pwd"), "/workspace")
	w.Workspace, w.UserHome = workspace, sandbox.UserHome
	conformance.Run(t, conformance.Host{World: w, Kind: "sandbox", Sessions: true})
}

// This is a benchmark: it reports, and requires no speed. Reins's calls also pay for the tests' tunnel, which is one open `kubectl exec`.
func TestMeasureAPodBesideKubectlExec(t *testing.T) {
	r := newRelease(t)
	r.install(inMemory)
	w, pod := r.gateway(), r.warmPod()
	w.KeepAlive = true
	w.Process("list", "").OK()
	median := func(count int, once func()) time.Duration {
		times := make([]time.Duration, count)
		for i := range times {
			began := time.Now()
			once()
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		return times[count/2]
	}
	command := func() { w.Exec("true").Exited(0, "") }
	first, later := median(1, command), median(300, command)
	theirs := median(30, func() { r.sandboxes().kubectl("exec", pod, "-c", "sandbox", "--", "sh", "-c", "true") })
	t.Logf("taking a warm pod: %v; a later command: %v; kubectl exec: %v, %.1f times that", first, later, theirs, float64(theirs)/float64(later))
	r.uninstallWithSandboxes()
}
