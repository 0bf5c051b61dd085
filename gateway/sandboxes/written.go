package sandboxes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// No mount can keep a command from making a repository or a Makefile in a folder that it may write.
// So such folders are listed before a sandbox starts, and the host's policy does not rely on them.

// writableFolders returns the outermost of the user's folders that resolved mounts let a sandbox change.
func writableFolders(mounts []config.Bind, private string) (folders []string) {
	private = resolved(private)
	for _, mount := range mounts {
		folder := mount.Source
		// A linked worktree's sandbox gets the repository, which the main checkout obeys.
		if filepath.Base(folder) == ".git" {
			folder = filepath.Dir(folder)
		}
		if mount.Writable && !paths.Within(private, folder) && !slices.ContainsFunc(folders, func(outer string) bool { return paths.Within(outer, folder) }) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (m *Manager) noteWritten(folders []string) error {
	if len(folders) == 0 {
		return nil
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	listed, err := sandbox.Written(m.Home)
	added := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return slices.Contains(listed, folder) })
	if err == nil && len(added) > 0 {
		// Deleted ones go. One whose parent is gone too may be on a disk that comes back.
		listed = slices.DeleteFunc(listed, func(folder string) bool {
			_, exists := kindOf(folder)
			return !exists && isFolder(filepath.Dir(folder))
		})
		err = sandbox.SaveWritten(m.Home, append(listed, added...))
	}
	if err != nil {
		return fmt.Errorf("noting the folders that it can write: %w", err)
	}
	return nil
}

// unlist takes a folder and those in it off the list, once record has succeeded, and returns them.
func (m *Manager) unlist(folder string, record func() error) (taken []string, err error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	listed, err := sandbox.Written(m.Home)
	if err != nil {
		return nil, err
	}
	var kept []string
	for _, other := range listed {
		switch {
		case paths.Within(folder, other):
			taken = append(taken, other)
		case paths.Within(other, folder):
			return nil, rpc.Invalid("a sandbox could write all of %s: trust that folder", rpc.Text(other))
		default:
			kept = append(kept, other)
		}
	}
	if len(taken) == 0 {
		return nil, rpc.Invalid("%.200q is trusted already: give the folder that the refusal names", folder)
	} else if err := record(); err != nil {
		return nil, err
	}
	return taken, sandbox.SaveWritten(m.Home, kept)
}

// Trust lets the host's policy rely on a real folder again, and ends the sandboxes that can write there.
// It calls record before it changes anything.
func (m *Manager) Trust(ctx context.Context, folder string, record func() error) error {
	// In this order, a sandbox that starts meanwhile is either ended or lists the folder again.
	taken, err := m.unlist(folder, record)
	if err != nil {
		return err
	}
	m.mu.Lock()
	all := maps.Clone(m.boxes)
	m.mu.Unlock()
	for _, b := range all {
		b.turn.Lock()
		if slices.ContainsFunc(b.record.Writable, func(own string) bool { return paths.Within(folder, own) }) {
			err = errors.Join(err, b.stop(ctx))
		}
		b.turn.Unlock()
	}
	if err != nil {
		return errors.Join(err, m.noteWritten(taken))
	}
	return nil
}
