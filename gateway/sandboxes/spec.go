package sandboxes

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/sandbox"
)

// Request is who wants a sandbox.
type Request struct {
	Agent               *config.Agent
	AgentID, SessionKey string
	// LaunchDir, when set, asks for that folder's own sandbox, with it as a writable workspace.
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
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// id makes the folders that are the sandbox's own. It also changes when a folder is replaced, as by a fresh clone.
func (s spec) id() string {
	text := fmt.Sprintf("%q %q %#v", s.owner, s.network, s.mounts)
	for _, mount := range s.mounts {
		if mount.Target == sandbox.Workspace || mount.Target == sandbox.AgentWorkspace || mount.Target == sandbox.UserHome {
			_ = os.MkdirAll(mount.Source, 0o700) // A start tells of a failure.
		}
		text += " " + fileID(mount.Source)
	}
	return digest(text)
}

func (m *Manager) specOf(request Request) spec {
	box, workspace := request.Agent.Sandbox, request.Agent.Workspace
	s := spec{agentID: request.AgentID, owner: "agent " + request.AgentID, access: box.WorkspaceAccess, trusted: slices.Concat(request.Agent.Exec.Policy.SkillDirs, request.Agent.Exec.PathPrepend)}
	switch {
	case request.LaunchDir != "":
		s.owner, s.access, workspace = s.owner+" in "+request.LaunchDir, config.AccessReadWrite, request.LaunchDir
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
		key = fmt.Sprintf("%q %q %q %#v", key, s.access, s.network, box.Binds)
		if s.access != config.AccessNone {
			key += workspace
		}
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
	s.mounts = append(s.mounts, box.Binds...)
	return s
}

// environment is all that commands inherit. Of the gateway's PATH, it has what they can see.
func (s spec) environment() []string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool {
		return !Within(entry, "/usr") && !slices.ContainsFunc(s.mounts, func(mount config.Bind) bool { return mount.Source == mount.Target && Within(entry, mount.Source) })
	})
	for _, entry := range []string{"/usr/local/bin", "/usr/bin", "/bin"} {
		if !slices.Contains(path, entry) {
			path = append(path, entry)
		}
	}
	return []string{"PATH=" + strings.Join(path, ":"), "HOME=" + sandbox.UserHome, "USER=sandbox", "LOGNAME=sandbox", "LANG=C.UTF-8"}
}
