package sandboxes

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/sandbox"
)

// podSpec and the types below it have the fields of Kubernetes's that Reins sets.
type podSpec struct {
	InitContainers   []podContainer      `json:"initContainers"`
	Containers       []podContainer      `json:"containers"`
	Volumes          []podVolume         `json:"volumes"`
	RestartPolicy    string              `json:"restartPolicy"`
	GraceSeconds     int                 `json:"terminationGracePeriodSeconds"`
	AccountToken     bool                `json:"automountServiceAccountToken"`
	ServiceLinks     bool                `json:"enableServiceLinks"`
	SecurityContext  json.RawMessage     `json:"securityContext,omitzero"`
	ImagePullSecrets []reference         `json:"imagePullSecrets,omitzero"`
	RuntimeClass     string              `json:"runtimeClassName,omitzero"`
	NodeSelector     map[string]string   `json:"nodeSelector,omitzero"`
	Tolerations      []config.Toleration `json:"tolerations,omitzero"`
}

type podContainer struct {
	Name            string          `json:"name"`
	Image           string          `json:"image"`
	PullPolicy      string          `json:"imagePullPolicy,omitzero"`
	Command         []string        `json:"command"`
	WorkingDir      string          `json:"workingDir"`
	Env             []podVariable   `json:"env,omitzero"`
	EnvFrom         []podVariables  `json:"envFrom,omitzero"`
	Mounts          []podMount      `json:"volumeMounts"`
	Resources       podResources    `json:"resources"`
	SecurityContext json.RawMessage `json:"securityContext"`
	MessagePolicy   string          `json:"terminationMessagePolicy"`
}

type reference struct {
	Name string `json:"name"`
}

type podVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type podVariables struct {
	Secret reference `json:"secretRef"`
}

type podMount struct {
	Name     string `json:"name"`
	Path     string `json:"mountPath"`
	ReadOnly bool   `json:"readOnly,omitzero"`
}

type podResources struct {
	Requests quantities `json:"requests"`
	Limits   quantities `json:"limits"`
}

type quantities struct {
	CPU    string `json:"cpu,omitzero"`
	Memory string `json:"memory,omitzero"`
}

type podVolume struct {
	Name     string        `json:"name"`
	EmptyDir *emptyDir     `json:"emptyDir,omitzero"`
	Claim    *claimVolume  `json:"persistentVolumeClaim,omitzero"`
	Secret   *secretVolume `json:"secret,omitzero"`
}

type emptyDir struct {
	Medium string `json:"medium,omitzero"`
	Size   string `json:"sizeLimit,omitzero"`
}

type claimVolume struct {
	Name string `json:"claimName"`
}

type secretVolume struct {
	Name string `json:"secretName"`
}

const (
	seedContainer = "reins"
	hostContainer = "sandbox"
)

const restricted = `{"allowPrivilegeEscalation":false,"readOnlyRootFilesystem":true,"capabilities":{"drop":["ALL"]}}`

// podMounts are what explain shows of a pod, with the workspace first.
func podMounts(box config.Sandbox) []config.Bind {
	const own = "the pod's own folder"
	mounts := []config.Bind{{Source: own, Target: sandbox.Workspace, Writable: true}}
	if claim := "volume claim " + box.Pod.WorkspaceClaim; box.WorkspaceAccess == config.AccessReadOnly {
		mounts = append(mounts, config.Bind{Source: claim, Target: sandbox.AgentWorkspace})
	} else if box.Pod.WorkspaceClaim != "" {
		mounts[0].Source = claim
	}
	mounts = append(mounts, config.Bind{Source: own, Target: sandbox.UserHome, Writable: true})
	for _, secret := range box.Pod.Secrets {
		if secret.MountPath != "" {
			mounts = append(mounts, config.Bind{Source: "Secret " + secret.Name, Target: secret.MountPath})
		}
	}
	return mounts
}

// template returns a pod without a name or a scope, whose shape label is that of all pods that could take its place.
func (p *Pods) template(s spec) (*newPod, error) {
	credential, err := p.manager.publicCredential(s)
	if err != nil {
		return nil, err
	}
	described, err := json.Marshal(credential)
	if err != nil {
		return nil, err
	}
	own, wanted := p.cluster, s.pod
	seed := podContainer{
		Name: seedContainer, Image: own.Image, PullPolicy: own.PullPolicy, Command: []string{string(daemon.Host), sandbox.SeedFlag}, WorkingDir: "/",
		// Sandboxes are mostly idle, so they reserve little.
		Resources: podResources{Requests: quantities{CPU: "10m", Memory: "64Mi"}}, SecurityContext: json.RawMessage(restricted), MessagePolicy: "FallbackToLogsOnError",
	}
	if s.limits.MemoryBytes > 0 {
		seed.Resources.Limits.Memory = fmt.Sprint(s.limits.MemoryBytes)
	}
	if s.limits.CPUs > 0 {
		seed.Resources.Limits.CPU = fmt.Sprint(int64(math.Round(1000*s.limits.CPUs)), "m")
	}
	host := seed
	host.Name, host.Command = hostContainer, []string{sandbox.Program, sandbox.Flag}
	if wanted.Image != "" {
		host.Image, host.PullPolicy = wanted.Image, ""
	}
	host.PullPolicy = cmp.Or(string(wanted.PullPolicy), host.PullPolicy)
	host.Env = []podVariable{{sandbox.PodVariable, base64.StdEncoding.EncodeToString(described)}}
	pod := podSpec{
		RestartPolicy: "Never", GraceSeconds: 7, SecurityContext: own.SecurityContext,
		RuntimeClass: wanted.RuntimeClass, NodeSelector: wanted.NodeSelector, Tolerations: wanted.Tolerations,
	}
	mount := func(path string, readOnly bool, volume podVolume) {
		volume.Name = fmt.Sprint("v", len(pod.Volumes))
		pod.Volumes, host.Mounts = append(pod.Volumes, volume), append(host.Mounts, podMount{volume.Name, path, readOnly})
	}
	onDisk := podVolume{EmptyDir: &emptyDir{}}
	mount(sandbox.Reserved, true, onDisk)
	for _, scratch := range s.scratches() {
		mount(scratch.path, false, podVolume{EmptyDir: &emptyDir{"Memory", fmt.Sprint(scratch.size)}})
	}
	seed.Mounts = []podMount{{Name: host.Mounts[0].Name, Path: sandbox.Reserved}, host.Mounts[1]}
	mount("/var/tmp", false, onDisk)
	mount(sandbox.UserHome, false, onDisk)
	switch claim := (podVolume{Claim: &claimVolume{wanted.WorkspaceClaim}}); s.access {
	case config.AccessReadWrite:
		mount(sandbox.Workspace, false, claim)
	case config.AccessReadOnly:
		mount(sandbox.AgentWorkspace, true, claim)
		fallthrough
	default:
		mount(sandbox.Workspace, false, onDisk)
	}
	for _, secret := range wanted.Secrets {
		if secret.MountPath == "" {
			host.EnvFrom = append(host.EnvFrom, podVariables{reference{secret.Name}})
		} else {
			mount(secret.MountPath, true, podVolume{Secret: &secretVolume{secret.Name}})
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.PullSecrets, wanted.PullSecrets)))) {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, reference{name})
	}
	pod.InitContainers, pod.Containers = []podContainer{seed}, []podContainer{host}
	encoded, err := json.Marshal(pod)
	if s.setup != "" {
		// What it has fetched is for agents that may reach the same.
		encoded = append(encoded, strings.Join(p.manager.Settings().Agent(s.agentID).Sandbox.AllowHosts, " ")...)
	}
	return &newPod{Spec: pod, Meta: kube.Meta{
		Labels:      map[string]string{gatewayLabel: own.Owner, shapeLabel: digest(string(encoded))},
		Annotations: map[string]string{agentsNote: s.agentID},
	}}, err
}
