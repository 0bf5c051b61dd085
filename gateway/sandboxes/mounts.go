package sandboxes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// follow resolves a path, through only those links whose folder is safe.
func follow(path string, safe func(folder string) bool) (string, error) {
	const maxLinks = 40
	done, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			done = next
			continue
		} else if links++; links > maxLinks || !safe(done) {
			return "", fmt.Errorf("leads through the link %s, and a sandbox may have made that: give the real path", next)
		} else if filepath.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	if _, err := os.Lstat(done); err != nil {
		return "", fmt.Errorf("can't be found (%w)", err)
	}
	return done, nil
}

// closed reports whether a folder is one that no sandbox is ever given.
func (m *Manager) closed(folder string) bool {
	return paths.Within(folder, m.state) || paths.Within(folder, m.userHome)
}

// personalFolders, in the user's home, hold keys or what runs at the next login.
var personalFolders = strings.Fields(`.ssh .aws .azure .gnupg .kube .docker .config .password-store .terraform.d .local/bin .local/share .cargo/bin bin Library`)

// systemFolders hold the machine's keys and settings.
var systemFolders = strings.Fields(`/etc /boot /usr/bin /usr/sbin /usr/lib /var/spool /var/lib/docker /var/lib/containers`)

// personal reports whether a folder is surely no project, so that `--sandbox` was used there by mistake.
func (m *Manager) personal(folder string) bool {
	// The names match in any case, as they do on macOS.
	overlaps := func(other string) bool {
		a, b := strings.ToLower(folder), strings.ToLower(resolved(other))
		return paths.Within(b, a) || paths.Within(a, b)
	}
	return filepath.Dir(folder) == m.userHome && strings.HasPrefix(filepath.Base(folder), ".") || slices.ContainsFunc(systemFolders, overlaps) ||
		slices.ContainsFunc(personalFolders, func(name string) bool { return overlaps(filepath.Join(m.userHome, name)) })
}

// controls returns the paths through which the machine or a container engine takes orders, even if they are read-only.
func (m *Manager) controls() []string {
	paths := strings.Fields(`/proc /sys /dev/mem /run/docker.sock /var/run/docker.sock /run/podman /run/containerd /run/systemd /run/dbus`)
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST", "XDG_RUNTIME_DIR"} {
		if path := strings.TrimPrefix(os.Getenv(name), "unix://"); filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return append(paths, filepath.Join(m.userHome, ".docker"))
}

// resolve returns the mounts with their real sources, and refuses any that would open the jail.
func (m *Manager) resolve(s spec, program string) ([]config.Bind, error) {
	state, userHome, mounts := m.state, m.userHome, slices.Clone(s.mounts)
	for _, system := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"} {
		if s.backend == config.BackendBwrap && m.closed(system) {
			return nil, rpc.Denied("every sandbox sees %s, so Reins's state and the user's home must not be there", system)
		}
	}
	skills := filepath.Join(state, "skills")
	// These hold no keys. The second is the default one of all agents.
	open := []string{s.private, filepath.Join(state, "workspace"), skills}
	trusted := slices.Concat(s.trusted, sandbox.SystemDirs(), environ.StartupPaths(userHome), []string{program, skills, filepath.Join(userHome, ".config", "containers"), filepath.Join(state, config.FileName), filepath.Join(state, config.ApprovalsFileName)})
	for i, mount := range mounts {
		source, err := follow(mount.Source, m.closed)
		refuse := func(why string) error { return rpc.Denied("a sandbox can't be given %s, which %s", mount.Source, why) }
		inside := func(folder string) bool { return paths.Within(resolved(folder), source) }
		switch {
		case err != nil:
			return nil, refuse(err.Error())
		case paths.Within(source, state) || inside(state) && !slices.ContainsFunc(open, inside):
			return nil, refuse("holds Reins's state: use a project's folder")
		case paths.Within(source, userHome):
			return nil, refuse("holds the user's home: use a project's folder")
		case i == 0 && s.launched && m.personal(source):
			return nil, refuse("holds keys or settings: use a project's folder")
		case slices.ContainsFunc(m.controls(), func(path string) bool { return paths.Within(source, resolved(path)) }) || inside("/proc"):
			return nil, refuse("would let it give orders to the machine or a container engine")
		case paths.Within(sandbox.Reserved, mount.Target) || paths.Within(mount.Target, sandbox.Reserved):
			return nil, refuse("would cover " + sandbox.Reserved + " inside: choose another target")
		}
		for _, path := range trusted {
			if mount.Writable && (paths.Within(source, resolved(path)) || paths.Within(mount.Source, path) || inside(path)) {
				return nil, refuse("would let it change " + path + ", and Reins trusts that on the host")
			}
		}
		mounts[i].Source = source
	}
	return mounts, nil
}
