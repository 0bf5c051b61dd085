package sandboxes

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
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
	owner  string
	access config.WorkspaceAccess
	// mounts has the workspace first.
	mounts []config.Bind
	// private is its own folder on the host.
	private string
	// trusted is what runs or counts on the host, which it must not change.
	trusted []string
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (s spec) id() string { return digest(fmt.Sprintf("%q %#v", s.owner, s.mounts)) }

func (m *Manager) specOf(request Request) spec {
	box, workspace := request.Agent.Sandbox, request.Agent.Workspace
	s := spec{owner: "agent " + request.AgentID, access: box.WorkspaceAccess, trusted: slices.Concat(request.Agent.Exec.Policy.SkillDirs, request.Agent.Exec.PathPrepend)}
	switch {
	case request.LaunchDir != "":
		s.owner, s.access, workspace = s.owner+" in "+request.LaunchDir, config.AccessReadWrite, request.LaunchDir
	case box.Scope == config.ScopeSession:
		s.owner += ", conversation " + request.SessionKey
	case box.Scope == config.ScopeShared:
		s.owner = "all agents"
	}
	s.private = filepath.Join(m.privateRoot(), digest(s.owner))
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

func (m *Manager) privateRoot() string { return filepath.Join(string(m.Home), "sandboxes") }

// Within reports whether a path is a folder or lies below it.
func Within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// resolve follows the mounts' links, and refuses any that would open the jail.
func (m *Manager) resolve(s spec, program string) ([]config.Bind, error) {
	userHome, _ := os.UserHomeDir()
	state, mounts := real(string(m.Home)), slices.Clone(s.mounts)
	// These hold no keys. The second is the default one of all agents.
	open := []string{real(s.private), real(filepath.Join(state, "workspace")), real(filepath.Join(state, "skills"))}
	trusted := slices.Concat(s.trusted, []string{program, open[2], filepath.Join(state, config.FileName), filepath.Join(state, config.ApprovalsFileName)})
	for i, mount := range mounts {
		if mount.Target == sandbox.Workspace || mount.Target == sandbox.AgentWorkspace || mount.Target == sandbox.UserHome {
			_ = os.MkdirAll(mount.Source, 0o700) // The next step tells.
		}
		source, err := filepath.EvalSymlinks(mount.Source)
		refuse := func(why string) error { return rpc.Denied("a sandbox can't be given %s, which %s", mount.Source, why) }
		inside := func(folder string) bool { return Within(source, folder) }
		switch {
		case err != nil:
			return nil, refuse("can't be found")
		case Within(state, source) || inside(state) && !slices.ContainsFunc(open, func(folder string) bool { return inside(real(folder)) }):
			return nil, refuse("holds Reins's state: use a project's folder")
		case userHome != "" && Within(real(userHome), source):
			return nil, refuse("holds the user's home: use a project's folder")
		case slices.ContainsFunc(s.mounts, func(other config.Bind) bool {
			return other.Writable && other.Source != mount.Source && (Within(mount.Source, other.Source) || Within(filepath.Join(real(filepath.Dir(mount.Source)), "x"), real(other.Source)))
		}):
			return nil, refuse("lies in a folder that the sandbox can write, where it could be swapped for a link")
		}
		for _, path := range trusted {
			if mount.Writable && (Within(real(path), source) || Within(path, mount.Source) || inside(real(path))) {
				return nil, refuse("would let it change " + path + ", and Reins trusts that on the host")
			}
		}
		mounts[i].Source = source
	}
	return mounts, nil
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
