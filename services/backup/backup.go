// Package backup copies a home's keys, settings and databases to a folder, and back. That folder
// is laid out as a home. The services' own programs copy the databases.
package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/sandbox"
)

// Save makes a backup in a new folder, which appears only once it is whole. The services may be running.
// It returns the names of the folders that are the user's own, and were left out.
func Save(ctx context.Context, dir, to home.Dir) (leftOut []string, err error) {
	if err := dir.CheckFormat(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no state to back up: check $%s", dir, home.Variable)
	} else if err != nil {
		return nil, err
	} else if _, err := os.Lstat(string(to)); err == nil {
		return nil, fmt.Errorf("%s exists: name a new folder", to)
	} else if err := refusePlace(dir, to); err != nil {
		return nil, err
	}
	files, leftOut, err := list(dir)
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(filepath.Dir(string(to)), filepath.Base(string(to))+".partial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(path)
	draft := home.Dir(path)
	if err := errors.Join(os.Mkdir(draft.Data(), 0o700), copyFiles(dir, draft, slices.Concat(files, ports(dir)))); err != nil {
		return nil, err
	}
	for _, service := range daemon.WithDatabases() {
		if service.HasDatabase(dir) {
			if err := service.BackUpDatabase(ctx, dir, draft); err != nil {
				return nil, err
			}
		}
	}
	if err := Seal(draft); err != nil {
		return nil, err
	}
	return leftOut, os.Rename(path, string(to))
}

// refusePlace keeps the keys from where agents work, and a backup out of the next one.
func refusePlace(dir, to home.Dir) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(string(to)))
	if err != nil {
		return fmt.Errorf("%s can't be made: %w", to, err)
	}
	written, err := sandbox.Written(dir)
	if err != nil {
		return err
	}
	holdsIt := func(folder string) bool {
		folder, err := filepath.EvalSymlinks(folder)
		return err == nil && paths.Within(folder, parent)
	}
	if slices.ContainsFunc(append(written, dir.Workspace()), holdsIt) {
		return fmt.Errorf("agents or their sandboxes work in %s, and a backup holds the keys: name a folder elsewhere", parent)
	} else if slices.ContainsFunc(keyFolders(dir), holdsIt) {
		return fmt.Errorf("%s is itself backed up: name a folder elsewhere", parent)
	}
	return nil
}

// Restore fills a home that has no state. It replaces no key and no setting.
func Restore(ctx context.Context, dir, from home.Dir) error {
	if info, err := os.Stat(string(from)); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%w: if it is an archive of one, unpack it", notABackup(from))
	} else if err := from.CheckFormat(); errors.Is(err, fs.ErrNotExist) {
		return notABackup(from)
	} else if err != nil {
		return err
	}
	files, err := verify(from)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(name string) bool { return filepath.Dir(name) == relative(from, from.Data()) })
	services := slices.DeleteFunc(daemon.WithDatabases(), func(service daemon.Service) bool { return !service.HasDatabase(from) })
	return daemon.WhileStopped(ctx, dir, func() error {
		if err := refuseState(dir, from, files); err != nil {
			return fmt.Errorf("%w, so nothing was restored: move that home aside, or name a new one in $%s", err, home.Variable)
		}
		for _, service := range services {
			if err := service.CheckBackup(ctx, from); err != nil {
				return fmt.Errorf("nothing was restored: %w", err)
			}
		}
		// These go first, so that a restore that is cut short never leaves tokens that work and no policy.
		if err := copyFiles(from, dir, files); err != nil {
			return fmt.Errorf("%w\nOnly a part was restored: put that right, and restore again", err)
		}
		for i, service := range services {
			if err := service.RestoreDatabase(ctx, dir, from); err != nil && i == 0 {
				return fmt.Errorf("%w\nOnly keys and settings were restored: put that right, and restore again", err)
			} else if err != nil {
				return fmt.Errorf("%w\nOnly a part was restored: before the next try, delete %s and what it has put in PostgreSQL", err, dir.Data())
			}
		}
		return nil
	})
}

func refuseState(dir, from home.Dir, files []string) error {
	for _, service := range daemon.WithDatabases() {
		if service.HasDatabase(dir) {
			return fmt.Errorf("%s has state already", dir)
		}
	}
	for _, name := range files {
		path := filepath.Join(string(dir), name)
		present, err := os.ReadFile(path)
		// The format is that of the files, and so the backup's replaces a new home's. So do its ports.
		if errors.Is(err, fs.ErrNotExist) || path == dir.FormatFile() || filepath.Dir(path) == dir.Run() {
			continue
		} else if wanted, _ := os.ReadFile(filepath.Join(string(from), name)); err != nil || !bytes.Equal(present, wanted) {
			return fmt.Errorf("%s differs from the backup's", path)
		}
	}
	return nil
}

func keyFolders(dir home.Dir) []string { return []string{dir.Identity(), dir.Paired(), dir.Contexts()} }

// list returns the files at the top of a home and in its folders of keys, and the folders that Reins does not know.
func list(dir home.Dir) (files, unknown []string, err error) {
	var walk func(root string) error
	walk = func(root string) error {
		entries, err := os.ReadDir(root)
		for _, entry := range entries {
			path := filepath.Join(root, entry.Name())
			info, statErr := os.Stat(path)
			switch {
			case daemon.Provided(path) || strings.HasPrefix(entry.Name(), ".new-") || relative(dir, path) == sumsName:
			case statErr != nil:
				err = errors.Join(err, statErr)
			case info.Mode().IsRegular():
				files = append(files, relative(dir, path))
			case !info.IsDir() || slices.Contains([]string{dir.Run(), dir.Logs(), dir.Data()}, path):
			case root != string(dir) || slices.Contains(keyFolders(dir), path):
				err = errors.Join(err, walk(path))
			default:
				unknown = append(unknown, entry.Name())
			}
		}
		return err
	}
	err = walk(string(dir))
	return files, unknown, err
}

// ports returns the files by which the services keep the ports that their nodes and callers know.
func ports(dir home.Dir) (files []string) {
	for _, service := range daemon.WithDatabases() {
		if service.Info(dir).GRPC != "" {
			files = append(files, relative(dir, service.InfoFile(dir)))
		}
	}
	return files
}

func relative(dir home.Dir, path string) string {
	name, _ := filepath.Rel(string(dir), path) // It is below dir.
	return name
}

func copyFiles(from, to home.Dir, names []string) error {
	for _, name := range names {
		target := filepath.Join(string(to), name)
		if _, err := os.Readlink(target); err == nil {
			continue // It has the same content, and is managed from elsewhere.
		}
		data, err := os.ReadFile(filepath.Join(string(from), name))
		if err == nil {
			err = os.MkdirAll(filepath.Dir(target), 0o700)
		}
		if err == nil {
			err = home.WriteFile(target, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
