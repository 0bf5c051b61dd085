package sandboxes

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// ClusterVariable holds a Cluster as JSON. The Helm chart sets it.
const ClusterVariable = "REINS_PODS"

// Cluster says where a gateway makes pods.
type Cluster struct {
	Namespace string
	// Owner is a ConfigMap there, with which the pods are deleted.
	Owner string
	// Listen is the gateway's address for pods, and Service the host and port by which they reach that.
	Listen, Service string
	// Image is Reins's own.
	Image, PullPolicy string
	PullSecrets       []string
	SecurityContext   json.RawMessage
	MaxPods           int
}

const (
	// podPrefix tells a pod's id, which is its name, from that of any other sandbox.
	podPrefix = "sandbox-"
	// pullPatience is how long a caller waits before it hears of a slow pull.
	pullPatience = 15 * time.Second
)

// Pods is the kubernetes backend. The API server is its only record, which each replica follows. Each pod is
// a host of its own, so that it can link before it has a scope, and its certificate is no use after it.
type Pods struct {
	manager *Manager
	cluster Cluster
	api     kube.Resource[pod]
	log     hclog.Logger
	// providing has one call for each scope that lacks a pod.
	providing singleflight.Group
	complaint atomic.Value

	mu      sync.Mutex
	byName  map[string]*knownPod
	byScope map[string][]*knownPod
	// listed says that Kubernetes has answered once.
	listed  bool
	changed chan struct{}
}

// OpenPods sets Pods, if this gateway has been told where to make them.
func (m *Manager) OpenPods(log hclog.Logger) error {
	described := os.Getenv(ClusterVariable)
	if described == "" {
		return nil
	}
	p := &Pods{manager: m, log: log, byName: map[string]*knownPod{}, byScope: map[string][]*knownPod{}, changed: make(chan struct{})}
	client, err := kube.InCluster()
	if err = cmp.Or(err, json.Unmarshal([]byte(described), &p.cluster)); err != nil {
		return fmt.Errorf("$%s: %w", ClusterVariable, err)
	}
	p.api, m.Pods = client.Core[pod](p.cluster.Namespace, "pods"), p
	return nil
}

func (m *Manager) isPod(id string) bool { return m.Pods != nil && strings.HasPrefix(id, podPrefix) }

func older(a, b *pod) int {
	return cmp.Or(a.Meta.CreationTimestamp.Compare(b.Meta.CreationTimestamp), strings.Compare(a.Meta.Name, b.Meta.Name))
}

// find returns a scope's pod, or nil. It has two only if a replica died while it made one. The caller holds the lock.
func (p *Pods) find(scope string) (found *knownPod) {
	for _, k := range p.byScope[scope] {
		if k.usable() && (found == nil || older(k.pod, found.pod) < 0) {
			found = k
		}
	}
	return found
}

// nameOf returns the name of a scope's pod, or "".
func (p *Pods) nameOf(scope string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.find(scope); k != nil {
		return k.Meta.Name
	}
	return ""
}

// link makes no call to Kubernetes if the scope's pod is linked.
func (p *Pods) link(ctx context.Context, s spec) (*hosts.Link, error) {
	scope := s.id()
	for {
		p.mu.Lock()
		k := p.find(scope)
		p.mu.Unlock()
		fresh := k == nil
		if fresh {
			var err error
			if k, err = p.provide(ctx, s, scope); err != nil {
				return nil, err
			}
		}
		link, err := p.awaitLink(ctx, k, s.agentID)
		p.mu.Lock()
		usable := k.usable()
		p.mu.Unlock()
		// One that was there before may have died or been pruned just now.
		if err == nil || fresh || usable {
			return link, err
		}
	}
}

// awaitLink gives Kubernetes's reason as soon as there is one.
func (p *Pods) awaitLink(ctx context.Context, k *knownPod, agentID string) (*hosts.Link, error) {
	var event podEvent
	for began, looked := time.Now(), time.Now(); ; {
		p.mu.Lock()
		k.usedAt = time.Now()
		now := *k
		p.mu.Unlock()
		if !now.usable() {
			return nil, cmp.Or(now.failure(), errPodDeleted)
		} else if !slices.Contains(now.agents(), agentID) {
			if err := p.join(ctx, k, now.pod, agentID); err != nil {
				return nil, err
			}
			continue
		}
		host := p.manager.Hosts.Sandbox(now.Meta.Name)
		bounded, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		link, err := host.AwaitLink(bounded)
		if cancel(); err == nil || hosts.IsElsewhere(err) || ctx.Err() != nil {
			return link, err
		}
		if time.Since(looked) > time.Second && now.Status.Phase != "Running" {
			event, looked = p.latestEvent(ctx, now.pod), time.Now()
		}
		failure := now.failure()
		if failure == nil && event.fatal() {
			failure = event.err()
		}
		switch waited := time.Since(began); {
		case failure != nil:
			return nil, errors.Join(failure, p.end(context.WithoutCancel(ctx), now.pod, false))
		case now.unscheduled() != nil && waited > time.Second:
			// It stays for a while, since that is what makes an autoscaler add a node.
			return nil, now.unscheduled()
		case now.Status.Phase == "Running" && waited > enginePatience:
			return nil, rpc.Unavailable("nothing was run, because the sandbox's pod %s runs but has no link yet, perhaps since it is being set up: try again", now.Meta.Name)
		case now.Status.Phase != "Running" && (waited > enginePatience || waited > pullPatience && event.Reason == "Pulling"):
			return nil, rpc.Unavailable("nothing was run, because the sandbox's pod %s is still starting (%v), and goes on: try again", now.Meta.Name, cmp.Or(event, podEvent{Reason: "Pending", Message: "no event yet"}).err())
		}
	}
}

// podPatch is a merge patch. With a resource version, it fails if another replica was quicker.
type podPatch struct {
	Meta kube.Meta `json:"metadata"`
}

// join notes that an agent uses a shared pod. If that has changed meanwhile, it only waits to hear how.
func (p *Pods) join(ctx context.Context, k *knownPod, seen *pod, agentID string) error {
	notes := map[string]string{agentsNote: strings.Join(append(seen.agents(), agentID), " ")}
	if _, err := p.api.Patch(ctx, seen.Meta.Name, podPatch{kube.Meta{ResourceVersion: seen.Meta.ResourceVersion, Annotations: notes}}); err != nil && !outrun(err) {
		return err
	}
	return p.await(ctx, func() bool { return k.pod != seen || k.deleted })
}

func outrun(err error) bool {
	return kube.Code(err) == http.StatusConflict || kube.Code(err) == http.StatusNotFound
}

// provide gives a scope a pod, once for all who ask meanwhile, and whether or not they stay.
func (p *Pods) provide(ctx context.Context, s spec, scope string) (*knownPod, error) {
	select {
	case result := <-p.providing.DoChan(scope, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), enginePatience)
		defer cancel()
		name, err := p.assign(ctx, s, scope)
		if err != nil {
			return nil, err
		}
		var k *knownPod
		err = p.await(ctx, func() bool { k = p.byName[name]; return k != nil && k.scope() == scope })
		return k, err
	}):
		k, _ := result.Val.(*knownPod)
		return k, result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// assign returns the name of the pod that another replica has given a scope, or else of a warm one, or else of a new one.
func (p *Pods) assign(ctx context.Context, s spec, scope string) (string, error) {
	if replica := p.manager.Hosts.Replica; replica != nil {
		turn := "scope/" + scope
		// A claim that fails may have been made.
		defer p.release(turn)
		for {
			if ours, err := replica.Claim(turn); err != nil || ctx.Err() != nil {
				return "", cmp.Or(err, ctx.Err())
			} else if ours {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	// Unlike this replica's view, a list is never behind.
	existing, err := p.api.List(ctx, p.selector(scope))
	if err != nil {
		return "", err
	}
	for _, listed := range existing.Items {
		if view, found := p.view(listed.Meta.Name); (&knownPod{pod: &listed}).usable() && (!found || view.usable()) {
			return listed.Meta.Name, nil
		}
	}
	wanted, err := p.template(s)
	if err != nil {
		return "", err
	}
	wanted.Meta.Labels[scopeLabel] = scope
	notes := wanted.Meta.Annotations
	notes[ownerNote], notes[settingsNote], notes[accessNote], notes[workspaceNote] = s.owner, s.settings(), string(s.access), s.mounts[0].Source
	for _, warm := range p.views() {
		if warm.scope() == "" && warm.usable() && warm.Meta.Labels[shapeLabel] == wanted.Meta.Labels[shapeLabel] && p.connected(warm.pod) {
			if taken, err := p.take(ctx, warm.pod, wanted.Meta); taken || err != nil {
				return warm.Meta.Name, err
			}
		}
	}
	return p.create(ctx, wanted)
}

// release outlasts an outage of the database, since no other replica can give the scope a pod before.
func (p *Pods) release(turn string) {
	replica := p.manager.Hosts.Replica
	if replica.Release(turn) == nil {
		return
	}
	door := p.manager.door
	door.work(func() {
		for door.ctx.Err() == nil && replica.Release(turn) != nil {
			time.Sleep(time.Second)
		}
	})
}

// take gives a warm pod a scope, unless it has got one meanwhile.
func (p *Pods) take(ctx context.Context, warm *pod, meta kube.Meta) (bool, error) {
	for warm.scope() == "" && (&knownPod{pod: warm}).usable() {
		meta.ResourceVersion = warm.Meta.ResourceVersion
		_, err := p.api.Patch(ctx, warm.Meta.Name, podPatch{meta})
		if kube.Code(err) == http.StatusConflict {
			// It may be only its status that has changed.
			if warm, err = p.api.Get(ctx, warm.Meta.Name); err == nil {
				continue
			}
		}
		if outrun(err) {
			break
		}
		return err == nil, err
	}
	return false, nil
}

func (p *Pods) connected(to *pod) bool {
	return p.manager.Hosts.Connected(p.manager.Hosts.Sandbox(to.Meta.Name))
}

// create completes a template, and returns the pod's name.
func (p *Pods) create(ctx context.Context, template *newPod) (string, error) {
	if count := len(slices.DeleteFunc(p.views(), func(k knownPod) bool { return !k.usable() })); count >= p.cluster.MaxPods {
		return "", fmt.Errorf("there are %d sandbox pods already: widen sandbox.scope, raise the chart's sandboxes.maxPods, or end some with `reins sandbox recreate`", count)
	}
	owner, err := p.api.Client.Core[kube.ConfigMap](p.cluster.Namespace, "configmaps").Get(ctx, p.cluster.Owner)
	if err != nil {
		return "", err
	}
	service, port, _ := net.SplitHostPort(p.cluster.Service)
	addresses, err := net.DefaultResolver.LookupHost(ctx, service)
	if err != nil {
		return "", err
	}
	made, host := *template, template.Spec.Containers[0]
	made.Meta.Name = podPrefix + strings.ToLower(rand.Text()[:12])
	made.Meta.OwnerReferences = []kube.Owner{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Meta.Name, UID: owner.Meta.UID}}
	host.Env = append(slices.Clone(host.Env), podVariable{sandbox.PodNameVariable, made.Meta.Name}, podVariable{sandbox.PodGatewayVariable, net.JoinHostPort(addresses[0], port)})
	made.Spec.Containers = []podContainer{host}
	_, err = kube.Resource[newPod](p.api).Create(ctx, &made)
	return made.Meta.Name, err
}

// end deletes a pod; if asSeen, only if it has not changed, as by getting a scope.
func (p *Pods) end(ctx context.Context, seen *pod, asSeen bool) error {
	var options kube.DeleteOptions
	if asSeen {
		options.Preconditions.ResourceVersion = seen.Meta.ResourceVersion
	}
	err := p.api.Delete(ctx, seen.Meta.Name, options)
	p.change(func() {
		if k := p.byName[seen.Meta.Name]; k != nil {
			k.ending = err == nil
		}
	})
	if outrun(err) {
		return nil
	}
	return err
}

// stop returns once a pod's commands have ended.
func (p *Pods) stop(ctx context.Context, name string) error {
	k, found := p.view(name)
	if !found {
		return errNoSuchSandbox(name)
	} else if err := p.end(ctx, k.pod, false); err != nil {
		return rpc.Unavailable("sandbox %s could not be ended: %v", name, err)
	} else if p.await(ctx, func() bool { return p.byName[name] == nil || p.byName[name].ended() }) != nil {
		return rpc.Unavailable("the pod %s is deleted and takes no commands, but its node has not yet reported its end", name)
	}
	return nil
}

// Enroll implements PodService.
func (p *Pods) Enroll(ctx context.Context, request *pb.EnrollRequest) (*pb.EnrollResponse, error) {
	var seed containerState
	// The kubelet may report on the init container after it has started the next.
	_ = p.await(ctx, func() bool {
		k := p.byName[request.Pod]
		if k == nil || !k.usable() {
			return true
		}
		seed, _ = k.states()
		return seed.Terminated != nil
	})
	if seed.Terminated == nil {
		return nil, rpc.Denied("Kubernetes shows no key for a sandbox pod %.70q", request.Pod)
	}
	encoded, _ := base64.StdEncoding.DecodeString(seed.Terminated.Message) // What is left of it won't parse.
	public, err := x509.ParsePKIXPublicKey(encoded)
	if err != nil {
		return nil, rpc.Denied("the termination message of the pod's init container is no public key")
	}
	certificate, err := p.manager.Authority.Issue(identity.ID{Role: identity.Sandbox, Name: request.Pod}, public, certificateLifetime)
	return &pb.EnrollResponse{Certificate: certificate}, err
}
