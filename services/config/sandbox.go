package config

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

// The values of sandbox.scope, sandbox.backend and sandbox.workspaceAccess.
const (
	ScopeAgent   SandboxScope = "agent"
	ScopeSession SandboxScope = "session"
	ScopeShared  SandboxScope = "shared"

	BackendBwrap  SandboxBackend = "bwrap"
	BackendDocker SandboxBackend = "docker"
	BackendPodman SandboxBackend = "podman"
	// BackendKubernetes makes pods.
	BackendKubernetes SandboxBackend = "kubernetes"

	AccessNone      WorkspaceAccess = "none"
	AccessReadOnly  WorkspaceAccess = "ro"
	AccessReadWrite WorkspaceAccess = "rw"
)

// Sandbox is what an agent's sandboxes are like.
type Sandbox struct {
	Backend         SandboxBackend
	Scope           SandboxScope
	WorkspaceAccess WorkspaceAccess
	Binds           []Bind
	// AllowHosts is what it may connect to. An agent's own list replaces the default one.
	AllowHosts []string
	Limits     SandboxLimits
	// Env has NAME=VALUE, and Setup is a script for each start.
	Env       []string
	Setup     string
	Container Container
	Pod       Pod
	// IdleLifetime is how long it runs without a command. Zero means for ever.
	IdleLifetime time.Duration
	// Policy is the agent's without security, and with execMode in place of mode.
	Policy *pb.Policy
	// Unsupported is empty, or says which setting keeps it from starting, and what to do.
	Unsupported string
}

// Bind is a further path that a sandbox sees.
type Bind struct {
	Source, Target string
	Writable       bool
}

// Elevated is tools.elevated.
type Elevated struct {
	Enabled bool
	// AllowFrom has each layer's senders by channel. A sender must be in all.
	AllowFrom []map[string][]string
}

// Admits reports whether a call from a channel may be elevated.
func (e Elevated) Admits(channel, sender string) bool {
	return len(e.AllowFrom) > 0 && !slices.ContainsFunc(e.AllowFrom, func(senders map[string][]string) bool {
		listed := senders[strings.ToLower(channel)]
		return !slices.Contains(listed, "*") && (sender == "" || !slices.Contains(listed, sender))
	})
}

// elevated lets an agent's layer only narrow the global one, which comes first.
func elevated(layers []layer) (e Elevated) {
	for i, l := range layers {
		section := l.tools.Elevated
		if section.Enabled != nil {
			e.Enabled = *section.Enabled && (i == 0 || e.Enabled)
		}
		if i == 0 || section.AllowFrom != nil {
			senders := map[string][]string{}
			for channel, ids := range section.AllowFrom {
				channel = strings.ToLower(channel)
				for _, id := range ids {
					senders[channel] = append(senders[channel], senderID(id))
				}
			}
			e.AllowFrom = append(e.AllowFrom, senders)
		}
	}
	return e
}

// senderID takes a number as it was written.
func senderID(id any) string {
	switch id := id.(type) {
	case string:
		return id
	case fmt.Stringer:
		return id.String()
	}
	return ""
}

func (r *resolver) sandbox(layers []layer, policy *pb.Policy) Sandbox {
	box := Sandbox{Backend: BackendDocker, IdleLifetime: time.Hour, Limits: r.sandboxLimits(layers), Scope: ScopeAgent, WorkspaceAccess: AccessNone, Policy: proto.CloneOf(policy)}
	var mode *pb.Policy_Level
	if runtime.GOOS == "linux" {
		box.Backend = BackendBwrap
	}
	docker := r.dockerLayers()
	for _, l := range layers {
		s, prefix := l.placement.Sandbox, l.placementKey+".sandbox."
		box.Scope, box.WorkspaceAccess = cmp.Or(s.Scope, box.Scope), cmp.Or(s.WorkspaceAccess, box.WorkspaceAccess)
		if s.Binds != nil {
			box.Binds = nil
			for _, text := range s.Binds {
				box.Binds = append(box.Binds, r.bind(prefix+"binds", text))
			}
		}
		if s.ExecMode != "" {
			mode = s.ExecMode.level(FileName + " " + prefix + "execMode")
		}
		switch box.Backend = cmp.Or(s.Backend, box.Backend); s.Backend {
		case "":
		case BackendBwrap, BackendDocker, BackendPodman, BackendKubernetes:
			box.Unsupported = ""
		default:
			box.Unsupported = fmt.Sprintf("%sbackend is %q, and this version has bwrap, docker, podman and kubernetes", prefix, s.Backend)
		}
		if hours := s.Prune.IdleHours; hours != nil {
			if box.IdleLifetime = time.Duration(*hours * float64(time.Hour)); !(*hours >= 0 && *hours <= 1e6) {
				r.fail(prefix+"prune.idleHours", "must be from 0 to 1000000")
			}
		}
		if s.AllowHosts != nil {
			box.AllowHosts = r.allowHosts(prefix+"allowHosts", s.AllowHosts)
		}
		docker.add(prefix+"docker.", &s.Docker)
		r.pod(prefix+"kubernetes.", s.Kubernetes, &box.Pod)
	}
	if docker.apply(&box); box.Backend == BackendKubernetes {
		box.Unsupported = cmp.Or(box.Unsupported, podClash(&box))
	}
	box.Policy.Levels = slices.DeleteFunc(box.Policy.Levels, func(level *pb.Policy_Level) bool {
		return strings.HasSuffix(level.Layer, ".security") || mode != nil && strings.HasSuffix(level.Layer, ".mode")
	})
	if mode != nil {
		box.Policy.Levels = append(box.Policy.Levels, mode)
	}
	return box
}

// bind reads SOURCE[:TARGET][:ro|rw].
func (r *resolver) bind(key, text string) (bind Bind) {
	rest, _ := strings.CutSuffix(text, ":ro")
	if rest == text {
		rest, bind.Writable = strings.CutSuffix(text, ":rw")
	}
	source, target, moved := strings.Cut(rest, ":")
	if source == "" || moved && (!strings.HasPrefix(target, "/") || strings.Contains(target, ":")) {
		r.fail(key, "must be SOURCE[:TARGET][:ro|rw] with an absolute TARGET, found %q", text)
		return bind
	}
	bind.Source = r.path(key, source)
	bind.Target = cmp.Or(target, bind.Source)
	return bind
}
