package sandboxes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/reins/reins/services/kube"
)

// knownPod is this replica's view of a pod. All of it is under the lock of Pods, and a *pod never changes.
type knownPod struct {
	*pod
	// deleted says that Kubernetes no longer has it, and ending that this replica is deleting it.
	deleted, ending bool
	// usedAt counts only in the replica that holds its host, by which all its commands come.
	usedAt time.Time
	// soundAt is when it was last seen with a link, or else first seen.
	soundAt time.Time
}

// usable reports whether new commands may go to it.
func (k *knownPod) usable() bool {
	return !k.deleted && !k.ending && k.Meta.DeletionTimestamp.IsZero() && !k.ended()
}

// follow keeps the view up to date until ctx ends. In an outage the last one stands.
func (p *Pods) follow(ctx context.Context) {
	const minPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		began := time.Now()
		list, err := p.api.List(ctx, p.selector(""))
		if err == nil {
			p.replace(list.Items)
			err = p.api.Watch(ctx, p.selector(""), list.Meta.ResourceVersion, func(change kube.Change, now *pod) bool {
				p.change(func() { p.note(now, change == kube.Deleted) })
				return true
			})
		}
		if time.Since(began) > maxPause {
			pause = minPause
		}
		if !errors.Is(err, io.EOF) && kube.Code(err) != http.StatusGone && ctx.Err() == nil {
			p.complain("could not follow the sandboxes' pods", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// selector chooses this gateway's pods, or those of one scope.
func (p *Pods) selector(scope string) kube.Selector {
	labels := gatewayLabel + "=" + p.cluster.Owner
	if scope != "" {
		labels += "," + scopeLabel + "=" + scope
	}
	return kube.Selector{Labels: labels}
}

func (p *Pods) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pods) replace(all []pod) {
	p.change(func() {
		listed := map[string]bool{}
		for _, now := range all {
			listed[now.Meta.Name] = true
			p.note(&now, false)
		}
		for name, k := range p.byName {
			if !listed[name] {
				p.note(k.pod, true)
			}
		}
		p.listed = true
	})
}

// note is called with the lock held.
func (p *Pods) note(now *pod, deleted bool) {
	name := now.Meta.Name
	k := p.byName[name]
	if k == nil {
		k = &knownPod{pod: now, soundAt: time.Now()}
	}
	if before := k.scope(); before != "" {
		if p.byScope[before] = slices.DeleteFunc(p.byScope[before], func(other *knownPod) bool { return other == k }); len(p.byScope[before]) == 0 {
			delete(p.byScope, before)
		}
	}
	if k.usedAt.IsZero() && now.scope() != "" {
		k.usedAt = time.Now()
	}
	if k.pod, k.deleted = now, deleted; deleted {
		delete(p.byName, name)
		return
	}
	if p.byName[name] = k; now.scope() != "" {
		p.byScope[now.scope()] = append(p.byScope[now.scope()], k)
	}
}

// await returns once a condition holds, which it tests with the lock held.
func (p *Pods) await(ctx context.Context, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for {
		p.mu.Lock()
		held, changed := holds(), p.changed
		p.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.New("the Kubernetes API does not report on the pod: see the gateway's log")
		}
	}
}

// view returns a copy of what is known of a pod.
func (p *Pods) view(name string) (view knownPod, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.byName[name]; k != nil {
		return *k, true
	}
	return view, false
}

func (p *Pods) views() (all []knownPod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.byName {
		all = append(all, *k)
	}
	slices.SortFunc(all, func(a, b knownPod) int { return older(a.pod, b.pod) })
	return all
}

// alive is true in doubt, and while a pod that is being deleted reports its last results.
func (p *Pods) alive(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	k := p.byName[name]
	return !p.listed || k != nil && !k.ended()
}

// complain logs an error, unless it was the last.
func (p *Pods) complain(message string, err error) {
	if text := err.Error(); p.complaint.Swap(text) != text {
		p.log.Warn(message, "error", err)
	}
}
