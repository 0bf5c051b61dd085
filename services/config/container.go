package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Container is what only the backends docker and podman take from sandbox.docker.
type Container struct {
	Image, Prefix, Network, User    string
	SeccompProfile, AppArmorProfile string
	WritableRoot                    bool
	// Tmpfs has PATH[:OPTIONS], ExtraHosts NAME:ADDRESS, and Ulimits NAME=SOFT:HARD.
	Tmpfs, CapDrop, DNS, ExtraHosts, Ulimits []string
}

// NoNetwork is the default of sandbox.docker.network.
const NoNetwork = "none"

// dockerSection is OpenClaw's. An `any` is there a string or a number, a list or an object.
type dockerSection struct {
	Image           string            `json:"image"`
	ContainerPrefix string            `json:"containerPrefix"`
	Workdir         string            `json:"workdir"`
	ReadOnlyRoot    *bool             `json:"readOnlyRoot"`
	Tmpfs           []string          `json:"tmpfs"`
	Network         string            `json:"network"`
	User            string            `json:"user"`
	CapDrop         []string          `json:"capDrop"`
	Env             map[string]string `json:"env"`
	SetupCommand    any               `json:"setupCommand"`
	PidsLimit       *int64            `json:"pidsLimit"`
	Memory          any               `json:"memory"`
	MemorySwap      any               `json:"memorySwap"`
	CPUs            *float64          `json:"cpus"`
	Ulimits         map[string]any    `json:"ulimits"`
	SeccompProfile  string            `json:"seccompProfile"`
	AppArmorProfile string            `json:"apparmorProfile"`
	DNS             []string          `json:"dns"`
	ExtraHosts      []string          `json:"extraHosts"`
	Binds           []string          `json:"binds"`
	GPUs            string            `json:"gpus"`

	AllowReservedTargets bool `json:"dangerouslyAllowReservedContainerTargets"`
	AllowNamespaceJoin   bool `json:"dangerouslyAllowContainerNamespaceJoin"`
	// Reins asks for no such leave: a bind's source may be any folder that is safe.
	AllowExternalSources bool `json:"dangerouslyAllowExternalBindSources"`
}

// None of these can begin with a dash, so the engine never takes one for a flag.
var (
	isPlainName = matcher(`^\w[\w.-]*$`)
	isImageName = matcher(`^\w[\w.:/@-]*$`)
	isUserName  = matcher(`^\w[\w.-]*(:\w[\w.-]*)?$`)
	isVariable  = matcher(`^[A-Za-z_]\w*$`)
	isSoftHard  = matcher(`^(-1|\d+)(:(-1|\d+))?$`)
)

// dockerLayers gathers sandbox.docker from one layer after another. Env, ulimits and binds add up, as in OpenClaw.
type dockerLayers struct {
	*resolver
	container    Container
	env, ulimits map[string]string
	setup        string
	binds        []Bind
	// refused has by key why no backend takes its value, and ownToContainers the full keys that bwrap can't honour.
	refused, ownToContainers map[string]string
}

func (r *resolver) dockerLayers() *dockerLayers {
	return &dockerLayers{
		resolver: r, env: map[string]string{}, ulimits: map[string]string{}, refused: map[string]string{}, ownToContainers: map[string]string{},
		container: Container{Image: "debian:stable-slim", Prefix: "reins-sandbox-", Network: NoNetwork, CapDrop: []string{"ALL"}},
	}
}

func (d *dockerLayers) add(prefix string, s *dockerSection) {
	c := &d.container
	// note takes back what an earlier layer said of a key, if this one gives it.
	note := func(notes map[string]string, key string, given, holds bool, text string) {
		if given && holds {
			notes[key] = prefix + key + text
		} else if given {
			delete(notes, key)
		}
	}
	word := func(key, value string, valid func(string) bool, into *string) {
		if value != "" && valid != nil && !valid(value) {
			d.fail(prefix+key, "is not a valid name: %q", value)
		}
		*into = cmp.Or(value, *into)
		note(d.ownToContainers, key, value != "", key != "network" || value != NoNetwork, "")
	}
	list := func(key string, values []string, form string, valid func(string) bool, into *[]string) {
		if values == nil {
			return
		} else if i := slices.IndexFunc(values, func(value string) bool { return !valid(value) }); i >= 0 {
			d.fail(prefix+key, "must hold %s, found %q", form, values[i])
		}
		*into = values
		note(d.ownToContainers, key, true, len(values) > 0 && key != "capDrop", "")
	}
	word("image", s.Image, isImageName, &c.Image)
	word("containerPrefix", s.ContainerPrefix, isPlainName, &c.Prefix)
	word("user", s.User, isUserName, &c.User)
	word("network", s.Network, nil, &c.Network)
	word("apparmorProfile", s.AppArmorProfile, nil, &c.AppArmorProfile)
	if s.SeccompProfile != "" {
		word("seccompProfile", d.path(prefix+"seccompProfile", s.SeccompProfile), nil, &c.SeccompProfile)
	}
	list("tmpfs", s.Tmpfs, "absolute paths", path.IsAbs, &c.Tmpfs)
	list("capDrop", s.CapDrop, "names of capabilities", isPlainName, &c.CapDrop)
	list("dns", s.DNS, "IP addresses", isAddress, &c.DNS)
	list("extraHosts", s.ExtraHosts, "NAME:ADDRESS", func(entry string) bool {
		name, address, _ := strings.Cut(entry, ":")
		return isPlainName(name) && (isAddress(address) || address == "host-gateway")
	}, &c.ExtraHosts)
	if s.ReadOnlyRoot != nil {
		c.WritableRoot = !*s.ReadOnlyRoot
		note(d.ownToContainers, "readOnlyRoot", true, c.WritableRoot, "")
	}
	note(d.ownToContainers, "ulimits", len(s.Ulimits) > 0, true, "")
	for name, value := range s.Ulimits {
		d.ulimits[name] = d.ulimit(prefix+"ulimits."+name, name, value)
	}
	for name, value := range s.Env {
		if d.env[name] = value; !isVariable(name) || strings.ContainsRune(value, 0) {
			d.fail(prefix+"env", "has %q, which can't be an environment variable", name)
		}
		note(d.refused, "env."+name, true, strings.Contains(value, "${"), " has ${...}, which Reins does not expand: write the value")
	}
	for _, text := range s.Binds {
		d.binds = append(d.binds, d.bind(prefix+"binds", text))
	}
	if s.SetupCommand != nil {
		d.setup = d.script(prefix+"setupCommand", s.SetupCommand)
	}

	const opens = ", which would open the sandbox: remove it"
	note(d.refused, "network", s.Network != "", strings.EqualFold(s.Network, "host") || !isPlainName(s.Network), fmt.Sprintf(" is %q%s", s.Network, opens))
	note(d.refused, "seccompProfile", s.SeccompProfile != "", strings.EqualFold(s.SeccompProfile, "unconfined"), " is unconfined"+opens)
	note(d.refused, "apparmorProfile", s.AppArmorProfile != "", strings.EqualFold(s.AppArmorProfile, "unconfined"), " is unconfined"+opens)
	note(d.refused, "dangerouslyAllowReservedContainerTargets", s.AllowReservedTargets, true, " is set"+opens)
	note(d.refused, "dangerouslyAllowContainerNamespaceJoin", s.AllowNamespaceJoin, true, " is set"+opens)
	note(d.refused, "gpus", s.GPUs != "", true, " is set, and a sandbox gets no devices: remove it")
	note(d.refused, "workdir", s.Workdir != "", path.Clean(s.Workdir) != "/workspace", " is not /workspace, where the workspace always is: remove it")
}

// apply completes a sandbox whose backend and allowHosts are known.
func (d *dockerLayers) apply(box *Sandbox) {
	box.Env, box.Setup, box.Binds = pairs(d.env), d.setup, slices.Concat(box.Binds, d.binds)
	var clash string
	if key := firstValue(d.ownToContainers); box.Backend == BackendBwrap && key != "" {
		clash = key + ` needs a container: set sandbox.backend to "docker" or "podman"`
	} else if box.Backend == BackendKubernetes && key != "" {
		clash = key + " is for docker and podman: see the keys under sandbox.kubernetes"
	} else if d.container.Network != NoNetwork && len(box.AllowHosts) > 0 {
		clash = d.ownToContainers["network"] + " would let commands go round sandbox.allowHosts: remove one of them"
	}
	box.Unsupported = cmp.Or(box.Unsupported, firstValue(d.refused), clash)
	if box.Backend != BackendBwrap && box.Backend != BackendKubernetes {
		box.Container, box.Container.Ulimits = d.container, pairs(d.ulimits)
	}
}

func firstValue(notes map[string]string) string {
	return cmp.Or(slices.Sorted(maps.Values(notes))...)
}

func pairs(values map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, name+"="+values[name])
	}
	return list
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// ulimit reads a number, "SOFT:HARD" or {soft, hard}.
func (r *resolver) ulimit(key, name string, value any) string {
	text := fmt.Sprint(value)
	if both, isObject := value.(map[string]any); isObject {
		soft, hasSoft := both["soft"].(json.Number)
		hard, hasHard := both["hard"].(json.Number)
		if len(both) == 1 || len(both) == 2 && hasSoft && hasHard {
			text = string(cmp.Or(soft, hard) + ":" + cmp.Or(hard, soft))
		}
	}
	if !isPlainName(name) || !isSoftHard(text) {
		r.fail(key, `must be a number, "SOFT:HARD" or {soft, hard}`)
	}
	return text
}

// script reads a string, or a list of lines.
func (r *resolver) script(key string, value any) string {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	lines := make([]string, len(items))
	for i, item := range items {
		var isText bool
		if lines[i], isText = item.(string); !isText {
			r.fail(key, "must be a string or a list of strings")
		}
	}
	return strings.Join(lines, "\n")
}
