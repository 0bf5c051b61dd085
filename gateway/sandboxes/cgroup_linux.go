package sandboxes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/config"
)

// confinement is the cgroups that hold one bubblewrap sandbox to its limits.
type confinement struct {
	dirs []string
	// views let the sandbox read its limits and its count of kills, where a container would.
	views []config.Bind
}

// confine makes the cgroups. After an error, those in dirs are still to be removed. Own is cgroups.Own.
func confine(name string, limits []cgroups.Limit, own func(string) (string, error)) (c confinement, err error) {
	for _, limit := range limits {
		if err := c.add(name, limit, own); err != nil {
			return c, fmt.Errorf("the limit on %s can't be enforced (%w): start Reins where it may make cgroups, as with `systemd-run --user --scope reins up`, or remove the limit", limit.Controller, err)
		}
	}
	return c, nil
}

func (c *confinement) add(name string, limit cgroups.Limit, own func(string) (string, error)) error {
	view := filepath.Join(cgroups.Mount, limit.Controller)
	parent, err := own(limit.Controller)
	unified := err != nil
	if unified {
		if parent, err = own(cgroups.Unified); err != nil {
			return err
		}
		// Only the root, which has no type, can hold both processes and limited children.
		if _, err := os.Stat(filepath.Join(parent, "cgroup.type")); !errors.Is(err, fs.ErrNotExist) {
			parent = filepath.Dir(parent)
		}
		if err := cgroups.Write(parent, "cgroup.subtree_control", "+"+limit.Controller); err != nil {
			return err
		}
		view = cgroups.Mount
	}
	dir := filepath.Join(parent, name)
	if !slices.Contains(c.dirs, dir) {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		c.dirs, c.views = append(c.dirs, dir), append(c.views, config.Bind{Source: dir, Target: view})
	}
	return limit.Set(dir, unified)
}

// admit moves a process in, before it has forked.
func (c confinement) admit(pid int) error {
	for _, dir := range c.dirs {
		if err := cgroups.Write(dir, "cgroup.procs", pid); err != nil {
			return fmt.Errorf("the sandbox's limits can't be enforced: %w", err)
		}
	}
	return nil
}
