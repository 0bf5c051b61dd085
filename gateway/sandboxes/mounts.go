package sandboxes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// Within reports whether a path is a folder or lies below it.
func Within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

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

// resolve returns the mounts with their real sources, and refuses any that would open the jail.
func (m *Manager) resolve(s spec, program string) ([]config.Bind, error) {
	userHome, _ := os.UserHomeDir()
	state, mounts := resolved(string(m.Home)), slices.Clone(s.mounts)
	userHome = resolved(userHome)
	for _, system := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"} {
		if Within(state, system) || Within(userHome, system) {
			return nil, rpc.Denied("every sandbox sees %s, so Reins's state and the user's home must not be there", system)
		}
	}
	// No sandbox is ever given these.
	closed := func(folder string) bool { return Within(state, folder) || Within(userHome, folder) }
	skills := filepath.Join(state, "skills")
	// These hold no keys. The second is the default one of all agents.
	open := []string{s.private, filepath.Join(state, "workspace"), skills}
	trusted := slices.Concat(s.trusted, sandbox.SystemDirs(), []string{program, skills, filepath.Join(state, config.FileName), filepath.Join(state, config.ApprovalsFileName)})
	for i, mount := range mounts {
		source, err := follow(mount.Source, closed)
		refuse := func(why string) error { return rpc.Denied("a sandbox can't be given %s, which %s", mount.Source, why) }
		inside := func(folder string) bool { return Within(source, resolved(folder)) }
		switch {
		case err != nil:
			return nil, refuse(err.Error())
		case Within(state, source) || inside(state) && !slices.ContainsFunc(open, inside):
			return nil, refuse("holds Reins's state: use a project's folder")
		case Within(userHome, source):
			return nil, refuse("holds the user's home: use a project's folder")
		}
		for _, path := range trusted {
			if mount.Writable && (Within(resolved(path), source) || Within(path, mount.Source) || inside(path)) {
				return nil, refuse("would let it change " + path + ", and Reins trusts that on the host")
			}
		}
		mounts[i].Source = source
	}
	return mounts, nil
}
