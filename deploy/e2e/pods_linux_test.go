package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/store/testdb"
)

func podConfig(box string) string { return sandboxConfig(`backend: "kubernetes", `+box, "") }

func podWorld(t *testing.T) (*harness.World, *podAPI) {
	api, w := newPodAPI(t), newWorld(t)
	api.serveTo(w)
	w.Config(podConfig(""))
	return w, api
}

func podOf(w *harness.World) string {
	w.T.Helper()
	return strings.TrimSpace(w.Exec("uname -n").OK().Aggregated)
}

// awaitWarm returns once a gateway has a link to as many warm pods as there should be.
func (a *podAPI) awaitWarm(w *harness.World, count int) (warm []string) {
	w.T.Helper()
	w.Await("the warm pods", func() bool {
		_, warm = a.names()
		return len(warm) == count && !slices.ContainsFunc(warm, func(name string) bool {
			// The host's folder is the pod's second volume.
			ready := w.Command()
			ready.Path, ready.Args = filepath.Join(harness.Bin(), "reins-node"), []string{"reins-node", "ready"}
			ready.Env = []string{"REINS_HOME=" + filepath.Join(a.dir, name, "v1", "state")}
			return ready.Run() != nil
		})
	})
	return warm
}

func TestAPodNeedsKubernetesOnlyToStart(t *testing.T) {
	w, api := podWorld(t)
	pod := podOf(w)
	w.Exec("grep -rls PRIVATE /run/reins/host; env | grep REINS_POD; touch /run/reins/reins-node 2>/dev/null").Exited(1, "")
	var before int
	api.locked(func() { before = api.calls })
	session := w.Start(held)
	api.locked(func() {
		if api.calls != before {
			t.Errorf("a later command made %d calls", api.calls-before)
		}
	})

	api.setDown(true)
	w.Exec("uname -n").Exited(0, pod+"\n")
	if said := w.Try(nil, "exec", "--agent", "other", "--", "true"); !strings.Contains(said.Stderr, "the server is away") {
		t.Errorf("a new sandbox in an outage: %+v", said)
	}
	w.Crash(daemon.Gateway)
	w.Up()
	w.See(session, "before")
	api.setDown(false)
	w.Exec("touch go; uname -n").Exited(0, pod+"\n")
	w.Finish(session).Exited(0, "before\nafter\n")
}

func TestAPodsEndEndsItsRuns(t *testing.T) {
	w, api := podWorld(t)
	var seen []string
	for reason, end := range map[string]func(*apiPod){"lost": api.remove, "oom": func(pod *apiPod) { pod.oom = true; _ = pod.process.Kill() }} {
		pod, session := podOf(w), w.Start(held)
		w.See(session, "before")
		api.locked(func() { end(api.pods[pod]) })
		w.Finish(session).Ended("failed", reason)
		seen = append(seen, pod)
	}
	w.Config(podConfig("prune: {idleHours: 0.0001}"))
	if last := podOf(w); slices.Contains(seen, last) || !strings.HasPrefix(last, "sandbox-") {
		t.Errorf("ran in %q after %q", last, seen)
	}
	w.Await("the idle pod and the dead one to go", func() bool { used, _ := api.names(); return len(used) == 0 })
}

func TestAPodThatCannotStartSaysWhy(t *testing.T) {
	w, api := podWorld(t)
	for box, reason := range map[string]string{
		`kubernetes: {image: "absent"}`: "ErrImagePull: absent: not found", `kubernetes: {image: "over-quota"}`: "exceeded quota",
		`docker: {setupCommand: "echo no luck; false"}`: "no luck",
	} {
		w.Config(podConfig(box))
		w.Exec("touch ran").Refused(http.StatusServiceUnavailable, "nothing was run", reason)
	}
	w.Absent("ran")
	w.Await("the failed pods to go", func() bool { used, _ := api.names(); return len(used) == 0 })
}

func TestReplicasShareTheirPods(t *testing.T) {
	api, one, two := newPodAPI(t), newWorld(t), harness.New(t)
	api.serveTo(one, two)
	_, database := testdb.Start(t)
	balancer, err := stack.Replicate([]*stack.Stack{one.Stack, two.Stack}, database, patientReplicas,
		`agents: {defaults: {sandbox: {mode: "all", backend: "kubernetes", kubernetes: {warmPods: 2}}}, entries: {jailed: {sandbox: {backend: "bwrap"}}}}`)
	one.Must(err)
	t.Cleanup(func() { _ = balancer.Close() })
	warm := api.awaitWarm(one, 2)

	// Three agents ask both replicas at once, for two warm pods.
	var pods [3][2]string
	var asking sync.WaitGroup
	for agent := range pods {
		for replica, w := range []*harness.World{one, two} {
			asking.Go(func() {
				var err error
				if pods[agent][replica], err = w.Reins("exec", "--agent", fmt.Sprint("agent", agent), "--", "uname -n"); err != nil {
					t.Error(err)
				}
			})
		}
	}
	asking.Wait()
	used, _ := api.names()
	for _, pair := range pods {
		if pair[0] != pair[1] || len(used) != 3 || !slices.Contains(used, warm[0]) || !slices.Contains(used, warm[1]) {
			t.Fatalf("the agents ran in %q; %q were warm, and %q are in use", pods, warm, used)
		}
	}
	api.awaitWarm(one, 2)
	if said := two.Try(nil, "exec", "--agent", "jailed", "--", "true"); !strings.Contains(said.Stderr, "only one of the gateway's replicas") {
		t.Errorf("bubblewrap with replicas: %+v", said)
	}

	// These pods have this machine's loopback.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	inside, _ := url.Parse(server.URL)
	forward := two.Command("sandbox", "forward", used[0], "0:"+inside.Port())
	stdout, err := forward.StdoutPipe()
	two.Must(err)
	two.Must(forward.Start())
	defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
	var local string
	_, err = fmt.Fscan(stdout, &local)
	two.Must(err)
	response, err := two.HTTP.Get(local)
	two.Must(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "hello" {
		t.Errorf("forwarded %q", body)
	}

	if listed := sandboxes(two); len(listed) != 3 {
		t.Errorf("listed %v", listed)
	}
	two.CLI("sandbox", "recreate", "--all")
	if used, _ := api.names(); len(used) > 0 {
		t.Errorf("%q are left", used)
	}
}
