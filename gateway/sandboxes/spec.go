package sandboxes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/sandbox"
)

// Request is who wants a sandbox.
type Request struct {
	Agent               *config.Agent
	AgentID, SessionKey string
	// LaunchDir, when set, asks for the sandbox of that folder's Root, with that as a writable workspace.
	LaunchDir string
}

// spec is all that sets a sandbox apart. A changed setting thus means a new one.
type spec struct {
	owner string
	// agentID is who asks, and sets nothing apart.
	agentID string
	// network is empty without allowHosts. The list itself counts only where agents meet, so a change keeps an agent's own sandbox.
	network string
	access  config.WorkspaceAccess
	// mounts has the workspace first.
	mounts []config.Bind
	// private is its own folder on the host.
	private string
	// trusted is what runs or counts on the host, which it must not change.
	trusted []string
	// launched says that a caller chose its workspace, and not the operator.
	launched bool
	// mountIDs has the identity of each target's source.
	mountIDs map[string]string
	// edits has when git's settings were written.
	edits     []int64
	backend   config.SandboxBackend
	limits    config.SandboxLimits
	env       []string
	setup     string
	container config.Container
	pod       config.Pod
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// id also changes when a mount's source is replaced, as by a fresh clone.
func (s spec) id() string {
	if s.backend == config.BackendKubernetes {
		return digest(s.owner + "\n" + s.settings())
	}
	return digest(fmt.Sprintf("%q %q %#v %q %v %q %v %q %q %#v", s.owner, s.network, s.mounts, s.mountIDs, s.edits, s.backend, s.limits, s.env, s.setup, s.container))
}

// settings is what sets a pod apart, but for its owner. Reins's own image is no part of it, so pods outlast an upgrade.
func (s spec) settings() string {
	s.pod.WarmPods = nil
	pod, _ := json.Marshal(s.pod)
	return digest(fmt.Sprintf("%q %q %v %q %q %s", s.network, s.access, s.limits, s.env, s.setup, pod))
}

// specOf makes the folders that are the sandbox's own.
func (m *Manager) specOf(request Request) spec {
	box, workspace := request.Agent.Sandbox, request.Agent.Workspace
	s := spec{agentID: request.AgentID, owner: "agent " + request.AgentID, access: box.WorkspaceAccess, trusted: slices.Concat(request.Agent.Exec.Policy.SkillDirs, request.Agent.Exec.PathPrepend)}
	s.backend, s.limits, s.env, s.setup, s.container = box.Backend, box.Limits, box.Env, box.Setup, box.Container
	switch {
	case request.LaunchDir != "":
		workspace = m.Root(request.LaunchDir)
		s.owner, s.access, s.launched = s.owner+" in "+workspace, config.AccessReadWrite, true
	case box.Scope == config.ScopeSession:
		s.owner += ", conversation " + request.SessionKey
	case box.Scope == config.ScopeShared:
		s.owner = "all agents"
	}
	key := s.owner
	if len(box.AllowHosts) > 0 {
		s.network = "some"
	}
	// Agents that see different folders or hosts must not meet in a home.
	if box.Scope == config.ScopeShared {
		s.network = strings.Join(slices.Compact(slices.Sorted(slices.Values(box.AllowHosts))), " ")
		key = fmt.Sprintf("%q %q %q %#v %q %q", key, s.access, s.network, box.Binds, box.Env, box.Container.Network)
		if s.access != config.AccessNone {
			key += workspace
		}
	}
	if s.backend == config.BackendKubernetes {
		if s.pod, s.mounts = box.Pod, podMounts(box); s.pod.WorkspaceClaim != "" && s.access == config.AccessNone {
			s.access = config.AccessReadWrite
		}
		return s
	}
	s.private = filepath.Join(string(m.Home), "sandboxes", digest(key))
	if s.access == config.AccessReadWrite {
		s.mounts = []config.Bind{{Source: workspace, Target: sandbox.Workspace, Writable: true}}
	} else {
		s.mounts = []config.Bind{{Source: filepath.Join(s.private, "workspace"), Target: sandbox.Workspace, Writable: true}}
	}
	if s.access == config.AccessReadOnly {
		s.mounts = append(s.mounts, config.Bind{Source: workspace, Target: sandbox.AgentWorkspace})
	}
	s.mounts = append(s.mounts, config.Bind{Source: filepath.Join(s.private, "home"), Target: sandbox.UserHome, Writable: true})
	for _, mount := range s.mounts {
		if !isFolder(mount.Source) {
			_ = os.MkdirAll(mount.Source, 0o700) // A start tells of a failure.
		}
	}
	s.mounts = append(s.mounts, box.Binds...)
	for _, mount := range s.mounts {
		if mount.Writable && !paths.Within(s.private, mount.Source) {
			mount.Source = resolved(mount.Source)
			s.mounts = append(s.mounts, gitMounts(mount)...)
		}
	}
	s.mountIDs = map[string]string{}
	for _, mount := range s.mounts {
		s.mountIDs[mount.Target] = sandbox.FileID(mount.Source)
		// Git replaces this file at each change, which undoes its mount, and the new one may get an earlier one's number.
		if strings.HasPrefix(filepath.Base(mount.Source), "config") && isFile(mount.Source) {
			if info, err := os.Stat(mount.Source); err == nil {
				s.edits = append(s.edits, info.ModTime().UnixNano())
			}
		}
	}
	return s
}

// environment is what commands inherit, on top of an image's. With bubblewrap it has what they can see of the gateway's PATH.
func (s spec) environment() []string {
	env := []string{"HOME=" + sandbox.UserHome, "USER=sandbox", "LOGNAME=sandbox", "LANG=C.UTF-8"}
	if s.backend == config.BackendBwrap {
		env = append(env, "PATH="+s.path())
	}
	env = slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(s.env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return append(env, s.env...)
}

func (s spec) path() string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool {
		return !paths.Within("/usr", entry) && !slices.ContainsFunc(s.mounts, func(mount config.Bind) bool { return mount.Source == mount.Target && paths.Within(mount.Source, entry) })
	})
	for _, entry := range []string{"/usr/local/bin", "/usr/bin", "/bin"} {
		if !slices.Contains(path, entry) {
			path = append(path, entry)
		}
	}
	return strings.Join(path, ":")
}
