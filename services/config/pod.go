package config

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// Pod is sandbox.kubernetes. Of each key, an agent's value replaces the default one.
type Pod struct {
	// Image is empty for Reins's own.
	Image        string      `json:"image"`
	PullPolicy   pullPolicy  `json:"imagePullPolicy"`
	PullSecrets  []string    `json:"imagePullSecrets"`
	RuntimeClass string      `json:"runtimeClassName"`
	Secrets      []PodSecret `json:"secrets"`
	// WorkspaceClaim is a PersistentVolumeClaim that is mounted at /workspace.
	WorkspaceClaim string            `json:"workspaceClaim"`
	NodeSelector   map[string]string `json:"nodeSelector"`
	Tolerations    []Toleration      `json:"tolerations"`
	// WarmPods is how many unused pods are kept ready.
	WarmPods *int `json:"warmPods"`
}

// PodSecret is a Secret whose keys become files in a folder, or without one, variables.
type PodSecret struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
}

// Toleration is Kubernetes's.
type Toleration struct {
	Key      string `json:"key,omitzero"`
	Operator string `json:"operator,omitzero"`
	Value    string `json:"value,omitzero"`
	Effect   string `json:"effect,omitzero"`
	Seconds  *int64 `json:"tolerationSeconds,omitzero"`
}

type pullPolicy string

// Values lists Kubernetes's policies.
func (pullPolicy) Values() []string { return []string{"Always", "IfNotPresent", "Never"} }

const maxWarmPods = 100

var isObjectName = matcher(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

// pod lays one layer of sandbox.kubernetes over the earlier ones.
func (r *resolver) pod(prefix string, s Pod, into *Pod) {
	named := func(key string, names ...string) {
		for _, name := range names {
			if !isObjectName(name) {
				r.fail(prefix+key, "is not a name that Kubernetes takes: %.70q", name)
			}
		}
	}
	if s.Image != "" && !isImageName(s.Image) {
		r.fail(prefix+"image", "is not a valid name: %q", s.Image)
	}
	into.Image, into.PullPolicy = cmp.Or(s.Image, into.Image), cmp.Or(s.PullPolicy, into.PullPolicy)
	if s.RuntimeClass != "" {
		named("runtimeClassName", s.RuntimeClass)
		into.RuntimeClass = s.RuntimeClass
	}
	if s.WorkspaceClaim != "" {
		named("workspaceClaim", s.WorkspaceClaim)
		into.WorkspaceClaim = s.WorkspaceClaim
	}
	if s.PullSecrets != nil {
		named("imagePullSecrets", s.PullSecrets...)
		into.PullSecrets = s.PullSecrets
	}
	if s.Secrets != nil {
		into.Secrets = s.Secrets
	}
	for _, secret := range s.Secrets {
		named("secrets", secret.Name)
		folder := path.Clean(secret.MountPath)
		taken := slices.Contains([]string{"/", "/run", "/workspace", "/tmp", "/home/sandbox"}, folder) || strings.HasPrefix(folder+"/", "/run/reins/")
		if secret.MountPath != "" && (!path.IsAbs(folder) || taken) {
			r.fail(prefix+"secrets", "must have a mountPath that is absolute and none of the sandbox's own folders, found %q", secret.MountPath)
		}
	}
	if s.NodeSelector != nil {
		into.NodeSelector = s.NodeSelector
	}
	if s.Tolerations != nil {
		into.Tolerations = s.Tolerations
	}
	if into.WarmPods = cmp.Or(s.WarmPods, into.WarmPods); s.WarmPods != nil && (*s.WarmPods < 0 || *s.WarmPods > maxWarmPods) {
		r.fail(prefix+"warmPods", "must be from 0 to %d", maxWarmPods)
	}
}

// podClash names a setting that a pod can't honour.
func podClash(box *Sandbox) string {
	switch {
	case len(box.Binds) > 0:
		return "sandbox.binds names folders of the gateway, which a pod can't have: use sandbox.kubernetes.secrets or workspaceClaim"
	case box.WorkspaceAccess != AccessNone && box.Pod.WorkspaceClaim == "":
		return "sandbox.workspaceAccess is " + string(box.WorkspaceAccess) + ", and a pod can't have the gateway's folders: set sandbox.kubernetes.workspaceClaim"
	case box.Limits.Processes > 0:
		return "Kubernetes limits a pod's processes only by the kubelet's podPidsLimit: remove sandbox.limits.processes"
	}
	return ""
}

// Agents returns the settings of each listed agent by its id, and under "" those of all others.
func (c *Config) Agents() map[string]*Agent {
	all := map[string]*Agent{"": c.unlisted}
	maps.Copy(all, c.agents)
	return all
}
