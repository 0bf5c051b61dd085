package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/kube"
)

// podAPI follows Kubernetes's API for pods, and runs their containers with bubblewrap, on this machine's files and network.
type podAPI struct {
	dir string
	// env makes it a gateway's cluster.
	env     []string
	running sync.WaitGroup

	mu   sync.Mutex
	pods map[string]*apiPod
	// changes has each watch event. A version is a count of them.
	changes [][]byte
	changed chan struct{}
	calls   int
	down    bool
}

type apiPod struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		InitContainers, Containers []apiContainer
	} `json:"spec"`
	Status args `json:"status"`

	process *os.Process
	oom     bool
}

type apiContainer struct {
	Name, Image  string
	Command      []string
	Env          []struct{ Name, Value string }
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

func newPodAPI(t *testing.T) *podAPI {
	needJails(t)
	a := &podAPI{dir: t.TempDir(), pods: map[string]*apiPod{}, changed: make(chan struct{})}
	t.Cleanup(a.running.Wait)
	a.env = harness.ServeKubernetes(t, a)
	t.Cleanup(func() {
		a.setDown(true)
		a.locked(func() {
			for _, pod := range a.pods {
				a.remove(pod)
			}
		})
	})
	return a
}

// serveTo has gateways make their pods here. The pods dial the first.
func (a *podAPI) serveTo(worlds ...*harness.World) {
	network := fmt.Sprintf("127.%d.%d.", 200+rand.N(50), rand.N(256))
	for i, w := range worlds {
		cluster := args{"namespace": "boxes", "owner": "owner", "listen": fmt.Sprint(network, i+1, ":7426"), "service": network + "1:7426", "image": "reins", "maxPods": 8}
		w.Env = slices.Concat(w.Env, a.env, []string{"REINS_PODS=" + string(cluster.JSON())})
	}
}

func (a *podAPI) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *podAPI) wake() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *podAPI) setDown(down bool) { a.locked(func() { a.down = down; a.wake() }) }

// names returns the pods with a scope, and those without.
func (a *podAPI) names() (used, warm []string) {
	a.locked(func() {
		for name, pod := range a.pods {
			if pod.Meta.Labels["reins/scope"] == "" {
				warm = append(warm, name)
			} else {
				used = append(used, name)
			}
		}
	})
	return used, warm
}

func (a *podAPI) announce(change kube.Change, pod *apiPod) {
	pod.Meta.ResourceVersion = strconv.Itoa(len(a.changes) + 1)
	a.changes = append(a.changes, args{"type": change, "object": pod}.JSON())
	a.wake()
}

func (a *podAPI) remove(pod *apiPod) {
	if delete(a.pods, pod.Meta.Name); pod.process != nil {
		_ = pod.process.Kill()
	}
	a.announce(kube.Deleted, pod)
}

func (a *podAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("watch") != "" {
		a.watch(w, r)
		return
	}
	var body struct {
		apiPod
		Preconditions kube.Preconditions
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // Some calls have none.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls++
	kind, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/boxes/"), "/")
	pod, version := a.pods[name], body.Meta.ResourceVersion+body.Preconditions.ResourceVersion
	var answer any = pod
	refuse := func(code int, message string) {
		w.WriteHeader(code)
		answer = args{"message": message}
	}
	switch {
	case a.down:
		refuse(http.StatusServiceUnavailable, "the server is away")
	case kind != "pods":
		answer = args{"metadata": args{"name": name, "uid": "1"}}
	case r.Method == http.MethodPost && body.Spec.Containers[0].Image == "over-quota":
		refuse(http.StatusForbidden, "exceeded quota: small")
	case r.Method == http.MethodPost:
		pod = &body.apiPod
		a.pods[pod.Meta.Name], answer = pod, pod
		a.announce(kube.Added, pod)
		a.running.Go(func() { a.run(pod) })
	case name == "":
		_, scope, narrowed := strings.Cut(r.FormValue("labelSelector"), "reins/scope=")
		var items []*apiPod
		for _, pod := range a.pods {
			if !narrowed || pod.Meta.Labels["reins/scope"] == scope {
				items = append(items, pod)
			}
		}
		answer = args{"metadata": args{"resourceVersion": strconv.Itoa(len(a.changes))}, "items": items}
	case pod == nil:
		refuse(http.StatusNotFound, "no such pod")
	case version != "" && version != pod.Meta.ResourceVersion:
		refuse(http.StatusConflict, "the object has been modified")
	case r.Method == http.MethodPatch:
		maps.Copy(pod.Meta.Labels, body.Meta.Labels)
		maps.Copy(pod.Meta.Annotations, body.Meta.Annotations)
		a.announce(kube.Modified, pod)
	case r.Method == http.MethodDelete:
		a.remove(pod)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (a *podAPI) watch(w http.ResponseWriter, r *http.Request) {
	for sent, _ := strconv.Atoi(r.FormValue("resourceVersion")); ; {
		a.mu.Lock()
		changes, changed, down := a.changes[sent:], a.changed, a.down
		a.mu.Unlock()
		if down {
			return
		}
		sent += len(changes)
		_, _ = w.Write(bytes.Join(changes, nil))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// run is the kubelet.
func (a *podAPI) run(pod *apiPod) {
	seed, host := pod.Spec.InitContainers[0], pod.Spec.Containers[0]
	seeded := args{"name": seed.Name, "state": args{"terminated": a.contain(pod, seed)}}
	report := func(phase string, state args) {
		a.locked(func() {
			if a.pods[pod.Meta.Name] == pod {
				pod.Status = args{"phase": phase, "initContainerStatuses": []args{seeded}, "containerStatuses": []args{{"name": host.Name, "state": state}}}
				a.announce(kube.Modified, pod)
			}
		})
	}
	if host.Image == "absent" {
		report("Pending", args{"waiting": args{"reason": "ErrImagePull", "message": "absent: not found"}})
		return
	}
	report("Running", args{})
	report("Failed", args{"terminated": a.contain(pod, host)})
}

// contain runs a container, and returns how it ended.
func (a *podAPI) contain(pod *apiPod, c apiContainer) args {
	dir := filepath.Join(a.dir, pod.Meta.Name)
	message := filepath.Join(dir, c.Name)
	_, _ = os.MkdirAll(dir, 0o700), os.WriteFile(message, nil, 0o600) // bwrap tells of a failure.
	line := strings.Fields("--unshare-user --unshare-pid --unshare-uts --die-with-parent --cap-drop ALL --proc /proc --dev /dev --hostname " + pod.Meta.Name)
	for path := range strings.FieldsSeq("/usr /bin /lib /lib64 /etc") {
		line = append(line, "--ro-bind-try", path, path)
	}
	line = append(line, "--ro-bind", harness.Bin(), "/image", "--bind", message, "/dev/termination-log")
	for _, mount := range c.VolumeMounts {
		_ = os.Mkdir(filepath.Join(dir, mount.Name), 0o700)
		line = append(line, map[bool]string{false: "--bind", true: "--ro-bind"}[mount.ReadOnly], filepath.Join(dir, mount.Name), mount.MountPath)
	}
	var log bytes.Buffer
	cmd := exec.Command("bwrap", append(line, c.Command...)...)
	cmd.Env, cmd.Stderr = []string{"PATH=/image:/usr/bin:/bin", "HOME=/", "GORACE=atexit_sleep_ms=0"}, &log
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	a.locked(func() {
		if a.pods[pod.Meta.Name] == pod && cmd.Start() == nil {
			pod.process = cmd.Process
		}
	})
	if cmd.Wait() == nil {
		said, _ := os.ReadFile(message)
		return args{"reason": "Completed", "message": string(said)}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return args{"exitCode": 1, "reason": map[bool]string{false: "Error", true: "OOMKilled"}[pod.oom], "message": log.String()}
}
