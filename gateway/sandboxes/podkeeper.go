package sandboxes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/sandbox"
)

const (
	keepEvery = 5 * time.Second
	// keeperClaim is had by the one replica that keeps the warm pools, and clears away broken pods.
	keeperClaim = "pods/keeper"

	// A failed pod stays until its runs and callers have been told why. A warm one stays longer, which spaces out the tries.
	failedPatience     = 15 * time.Second
	failedWarmPatience = time.Minute
	// unscheduledPatience is for an autoscaler, and pendingPatience for a pull.
	unscheduledPatience = 5 * time.Minute
	pendingPatience     = 30 * time.Minute
	// outdatedLifetime is the idle time of a pod whose settings no agent has any more.
	outdatedLifetime = 2 * time.Minute
)

// Run follows and tends the pods until ctx ends. They go on without it.
func (p *Pods) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { p.follow(ctx) })
	for ctx.Err() == nil {
		p.mu.Lock()
		listed, changed := p.listed, p.changed
		p.mu.Unlock()
		rest := 200 * time.Millisecond
		if listed {
			if err := p.tend(ctx); err != nil && ctx.Err() == nil {
				p.complain("could not tend the sandboxes' pods", err)
				rest = keepEvery
			}
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-time.After(keepEvery):
		case <-ctx.Done():
		}
	}
}

func (p *Pods) tend(ctx context.Context) (err error) {
	settings, keeper := p.manager.Settings(), true
	if replica := p.manager.Hosts.Replica; replica != nil {
		if claim, taken := replica.Claimed(keeperClaim); taken {
			keeper = claim.Owner == replica.Peer
		} else {
			keeper, err = replica.Claim(keeperClaim)
		}
		if !replica.Connected() {
			// Who holds what is not known.
			return err
		}
	}
	warm := map[string][]knownPod{}
	for _, k := range p.views() {
		switch idle, broken := p.judge(k, settings); {
		case !k.Meta.DeletionTimestamp.IsZero() || k.ending:
		case idle:
			err = errors.Join(err, p.end(ctx, k.pod, false))
		case keeper && broken:
			p.log.Warn("deleting a sandbox pod without a link", "pod", k.Meta.Name, "reason", errors.Join(k.failure(), k.unscheduled()))
			err = errors.Join(err, p.end(ctx, k.pod, true))
		case k.scope() == "":
			warm[k.Meta.Labels[shapeLabel]] = append(warm[k.Meta.Labels[shapeLabel]], k)
		}
	}
	if keeper {
		err = errors.Join(err, p.fill(ctx, settings, warm))
	}
	return err
}

// judge finds a pod idle only in the replica that holds its host, and then lets no more commands go to it.
func (p *Pods) judge(view knownPod, settings *config.Config) (idle, broken bool) {
	host, now := p.manager.Hosts.Sandbox(view.Meta.Name), time.Now()
	connected, held := p.manager.Hosts.Connected(host), host.Held()
	patience := settings.Gateway.HostGrace + sandbox.SetupPatience
	switch failed := view.failure() != nil; {
	case failed && view.scope() == "":
		patience = failedWarmPatience
	case failed:
		patience = failedPatience
	case view.unscheduled() != nil:
		patience = unscheduledPatience
	case view.Status.Phase != "Running":
		patience = pendingPatience
	}
	used := func(agentID string, unused time.Duration) bool {
		agent := settings.Agent(agentID)
		if lifetime := agent.Sandbox.IdleLifetime; lifetime != 0 && unused > lifetime {
			return false
		}
		return unused <= outdatedLifetime || agent.Sandbox.Backend == config.BackendKubernetes &&
			p.manager.specOf(Request{Agent: agent, AgentID: agentID}).settings() == view.Meta.Annotations[settingsNote]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	k := p.byName[view.Meta.Name]
	if k == nil {
		return false, false
	} else if connected && !k.ended() {
		k.soundAt = now
	}
	if k.scope() != "" {
		if !held || !connected || host.Running.Load() > 0 {
			k.usedAt = now
		}
		// A caller may be between this lock and its run's start.
		unused := now.Sub(k.usedAt)
		idle = unused > time.Second && !slices.ContainsFunc(k.agents(), func(agentID string) bool { return used(agentID, unused) })
		k.ending = k.ending || idle
	}
	return idle, now.Sub(k.soundAt) > patience
}

// fill brings each shape's warm pods, oldest first, to the most that an agent asks for.
func (p *Pods) fill(ctx context.Context, settings *config.Config, warm map[string][]knownPod) (err error) {
	wanted, templates := map[string]int{}, map[string]*newPod{}
	for agentID, agent := range settings.Agents() {
		box := agent.Sandbox
		if box.Backend != config.BackendKubernetes || box.Unsupported != "" || box.Pod.WarmPods == nil {
			continue
		}
		template, err := p.template(p.manager.specOf(Request{Agent: agent, AgentID: agentID}))
		if err != nil {
			return err
		}
		shape := template.Meta.Labels[shapeLabel]
		wanted[shape], templates[shape] = max(wanted[shape], *box.Pod.WarmPods), template
	}
	for shape, pods := range warm {
		for _, spare := range pods[min(wanted[shape], len(pods)):] {
			err = errors.Join(err, p.end(ctx, spare.pod, true))
		}
	}
	for shape, count := range wanted {
		for range count - len(warm[shape]) {
			name, failed := p.create(ctx, templates[shape])
			if failed == nil {
				// Or the next round would make it again.
				failed = p.await(ctx, func() bool { return p.byName[name] != nil })
			}
			if err = errors.Join(err, failed); failed != nil {
				break
			}
		}
	}
	return err
}
