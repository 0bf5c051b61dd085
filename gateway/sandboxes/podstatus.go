package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/sandbox"
)

// What a pod's metadata says. A warm pod has no scope, and its agent is one whose allowHosts its setup has.
const (
	gatewayLabel = "reins/sandbox-of"
	shapeLabel   = "reins/shape"
	scopeLabel   = "reins/scope"

	agentsNote    = "reins/agents"
	ownerNote     = "reins/owner"
	settingsNote  = "reins/settings"
	accessNote    = "reins/workspace-access"
	workspaceNote = "reins/workspace"
)

// newPod is a pod as it is made, and pod one as it is read.
type newPod struct {
	Meta kube.Meta `json:"metadata"`
	Spec podSpec   `json:"spec"`
}

type pod struct {
	Meta   kube.Meta `json:"metadata"`
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []struct{ Type, Status, Reason, Message string }
		InitContainerStatuses, ContainerStatuses []containerStatus
	} `json:"status"`
}

type containerStatus struct {
	Name  string
	State containerState
}

type containerState struct {
	Waiting, Terminated *struct {
		Reason, Message string
		ExitCode        int
	}
}

func (p *pod) scope() string    { return p.Meta.Labels[scopeLabel] }
func (p *pod) agents() []string { return strings.Split(p.Meta.Annotations[agentsNote], " ") }

func (p *pod) record() sandbox.Record {
	notes := p.Meta.Annotations
	return sandbox.Record{
		ID: p.Meta.Name, Owner: notes[ownerNote], Agents: p.agents(), Backend: string(config.BackendKubernetes),
		WorkspaceAccess: notes[accessNote], Workspace: notes[workspaceNote], StartedAt: p.Meta.CreationTimestamp,
	}
}

// states returns those of Reins's two containers. Admission may have added others.
func (p *pod) states() (seed, host containerState) {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		switch status.Name {
		case seedContainer:
			seed = status.State
		case hostContainer:
			host = status.State
		}
	}
	return seed, host
}

func (p *pod) ended() bool {
	_, host := p.states()
	return p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" || host.Terminated != nil
}

// failure says why a pod has ended or won't start, as far as its status tells.
func (p *pod) failure() error {
	seed, host := p.states()
	for _, state := range []containerState{seed, host} {
		if w := state.Waiting; w != nil && w.Reason != "" && w.Reason != "PodInitializing" && w.Reason != "ContainerCreating" {
			return explain(w.Reason+": "+w.Message, "")
		} else if t := state.Terminated; t != nil && t.ExitCode != 0 && p.Status.Reason == "" {
			return explain(fmt.Sprintf("%s, exit code %d: %s", t.Reason, t.ExitCode, t.Message), "the image must be for the processor of the pod's node", "exec format error")
		}
	}
	if p.ended() {
		return explain(cmp.Or(p.Status.Reason, "its pod has ended")+" "+p.Status.Message, "")
	}
	return nil
}

// unscheduled says why no node takes a pod.
func (p *pod) unscheduled() error {
	for _, condition := range p.Status.Conditions {
		if condition.Type == "PodScheduled" && condition.Status == "False" && condition.Reason == "Unschedulable" {
			return explain(condition.Reason+": "+condition.Message, "")
		}
	}
	return nil
}

// podEvent has what a pod's status leaves out: pulls, and trouble with volumes and the runtime.
type podEvent struct {
	Reason, Message string
	LastTimestamp   time.Time
}

// latestEvent is empty if there is none, or Kubernetes does not tell.
func (p *Pods) latestEvent(ctx context.Context, of *pod) (latest podEvent) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if list, err := p.api.Client.Core[podEvent](p.cluster.Namespace, "events").List(ctx, kube.Selector{Fields: "involvedObject.uid=" + of.Meta.UID}); err == nil {
		for _, event := range list.Items {
			if !event.LastTimestamp.Before(latest.LastTimestamp) {
				latest = event
			}
		}
	}
	return latest
}

func (e podEvent) err() error { return explain(e.Reason+": "+e.Message, "") }

// fatal leaves out the failures that a busy kubelet gets over by itself.
func (e podEvent) fatal() bool {
	return e.Reason == "FailedMount" && strings.Contains(e.Message, "not found") || e.Reason == "FailedCreatePodSandBox" && strings.Contains(e.Message, "no runtime for")
}

var errPodDeleted = errors.New("its pod was deleted")
