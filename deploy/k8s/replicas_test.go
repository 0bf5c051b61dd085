//go:build k8s

package k8s

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

// twoOfEach allows for a busy machine, whose stalls would otherwise get replicas fenced.
const twoOfEach = "{gateway: {replicas: 2}, approver: {replicas: 2}, config: {gateway: {replicaSilenceSeconds: 30}}}"

// in returns the release for a subtest.
func (r *release) in(t *testing.T) *release {
	view := *r
	view.t = t
	return &view
}

// ownerOf returns the gateway's pod that has taken a node's link. Only its end makes the node move.
func (r *release) ownerOf(node string) (owner string) {
	r.t.Helper()
	r.await("the link of "+node, func() (string, bool) {
		linked := slices.DeleteFunc(r.pods("gateway"), func(pod string) bool {
			return !regexp.MustCompile("host connected.*node " + node).MatchString(r.kubectl("logs", pod))
		})
		owner = strings.Join(linked, " ")
		return owner, len(linked) == 1
	})
	return owner
}

func (r *release) awaitRollout() {
	r.t.Helper()
	for _, component := range []string{"gateway", "approver"} {
		r.kubectl("rollout", "status", "deploy/reins-"+component, "--timeout", patience.String())
	}
}

// hold starts a session on the worker. Finish lets it end, and requires its exact output and that it ran once.
func (r *release) hold(w *harness.World, name string) (finish func()) {
	r.t.Helper()
	session := w.Start(fmt.Sprintf("echo >> /tmp/%s.ran; echo before; until [ -e /tmp/%[1]s.go ]; do sleep 0.1; done; wc -l < /tmp/%[1]s.ran", name))
	w.See(session, "before")
	return func() {
		r.t.Helper()
		r.kubectl("exec", "worker", "--", "touch", "/tmp/"+name+".go")
		w.Finish(session).Exited(0, "before\n1\n")
	}
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	whole := newRelease(t)
	values := []string{whole.postgres(), twoOfEach, onWorker}
	whole.install(values...)
	door := whole.gateway()
	whole.startNode("worker")
	step := func(name string, body func(*release, *harness.World)) {
		if !t.Run(name, func(t *testing.T) { body(whole.in(t), door.For(t)) }) {
			t.FailNow()
		}
	}

	step("a command and an approval, by way of each replica", func(r *release, w *harness.World) {
		w.Exec("hostname").Exited(0, "worker\n")
		for _, pod := range r.pods("gateway") {
			r.wantIn(r.kubectl("exec", pod, "--", "reins", "exec", "--", "hostname"), "worker")
		}
		for _, pod := range r.pods("approver") {
			r.wantIn(r.kubectl("exec", pod, "--", "reins", "console", "--print-url"), "https://localhost:7423/signin#")
		}
		r.approves(w)
	})

	step("the pod that owns a session is deleted", func(r *release, w *harness.World) {
		finish := r.hold(w, "deleted")
		r.kubectl("delete", "pod", r.ownerOf("worker"))
		finish()
		r.awaitRollout()
	})

	step("the pod that owns a session crashes", func(r *release, w *harness.World) {
		finish := r.hold(w, "killed")
		owner := r.ownerOf("worker")
		// A container's first process can't be killed from inside, but Go's ends at once on this. So may kubectl's call.
		_ = r.command("exec", owner, "--", "kill", "-QUIT", "1").Run()
		r.kubectl("wait", "pod/"+owner, "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", "--timeout", patience.String())
		r.awaitRollout()
		finish()
	})

	step("a request outlives every approver", func(r *release, w *harness.World) {
		session, id := r.ask(w)
		for _, pod := range r.pods("approver") {
			r.kubectl("delete", "pod", pod)
			r.awaitRollout()
		}
		r.allow(w, session, id)
	})

	step("a rolling upgrade under load", func(r *release, w *harness.World) {
		before, finish := slices.Concat(r.pods("gateway"), r.pods("approver")), r.hold(w, "upgraded")
		stop := r.load(w)
		defer stop()
		r.install(append(values, "{gateway: {podAnnotations: {round: two}}, approver: {podAnnotations: {round: two}}}")...)
		r.kubectl(append([]string{"wait", "--for=delete", "--timeout", patience.String(), "pod"}, before...)...)
		started := stop()
		finish()
		if got, want := r.kubectl("exec", "worker", "--", "sh", "-c", "wc -l < /tmp/load; sort -u /tmp/load | wc -l"), fmt.Sprint(started, "\n", started); got != want {
			r.t.Errorf("%d commands were started, and the node counts these runs and distinct runs: %q", started, got)
		}
		r.t.Logf("%d sessions ran during the upgrade", started)
		r.approves(w)
	})

	step("the database is away", func(r *release, w *harness.World) {
		finish, start := r.hold(w, "outage"), r.stopPostgres()
		w.Exec("touch /tmp/refused").Refused(http.StatusServiceUnavailable)
		// Longer than the readiness probes take to fail.
		r.kubectl("exec", "worker", "--", "sleep", "12")
		states := r.kubectl("get", "pods", "-l", "app.kubernetes.io/component in (gateway,approver)", "-o", "jsonpath={range ..containerStatuses[*]}{.ready}/{.restartCount} {end}")
		if states != "true/0 true/0 true/0 true/0" {
			r.t.Errorf("the pods' readiness and restarts are %s", states)
		}
		start()
		r.await("commands to run again", func() (string, bool) {
			output, err := run(r.cli("gateway", "exec", "--", "test ! -e /tmp/refused"), "")
			return fmt.Sprint(output, err), err == nil
		})
		finish()
		r.approves(w)
	})
	whole.uninstall()
}

// load keeps sessions running, none of whose calls may fail or is repeated. Stop returns how many there were.
func (r *release) load(w *harness.World) (stop func() int64) {
	var started atomic.Int64
	var stopped atomic.Bool
	var agents sync.WaitGroup
	for range 4 {
		agents.Go(func() {
			r.t.Run("agent", func(t *testing.T) {
				for w := w.For(t); !stopped.Load(); {
					id := started.Add(1)
					reply := w.Exec(fmt.Sprintf("echo %d >> /tmp/load; for i in a b c; do echo %[1]d$i; sleep 0.3; done", id), harness.Args{"yieldMs": 200}).OK()
					if reply.Status == "running" {
						reply = w.Finish(reply.SessionID)
					}
					reply.Exited(0, fmt.Sprintf("%da\n%[1]db\n%[1]dc\n", id))
				}
			})
		})
	}
	return func() int64 {
		stopped.Store(true)
		agents.Wait()
		return started.Load()
	}
}

func TestStateMovesFromVolumesToPostgreSQL(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.volumes("reins-gateway", "reins-approver")
	database, move := r.postgres(), "postgresql: {moveFromVolumes: true}"
	r.install(onWorker)
	w := r.gateway()
	r.startNode("worker")
	finish := r.hold(w, "moved")
	r.refused("postgresql.moveFromVolumes", onWorker, database)
	// The variable makes the approver's connection fail, and with it its move.
	_, err := r.upgrade(nil, onWorker, database, move, "approver: {extraEnv: [{name: PGTARGETSESSIONATTRS, value: standby}]}")
	r.must(err)
	r.kubectl("rollout", "status", "deployment/reins-gateway", "--timeout", patience.String())
	r.refused("the approver's move to PostgreSQL has not finished", onWorker, database)
	r.refused("the state is in PostgreSQL", onWorker)
	r.install(onWorker, database, move)
	r.install(onWorker, database, twoOfEach)
	r.install(onWorker, database, "gateway: {host: {enabled: true}}")
	r.install(onWorker, database)
	finish()
	r.refused("the state is in PostgreSQL", onWorker)
}
