package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/account"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/shellquote"
)

const (
	// Below fullDisk, the databases' next writes may fail.
	fullDisk = 32 << 20
	lowDisk  = 1 << 30

	upgrade = "Install the release that wrote it, or a later one. To go back instead, restore a backup from before the upgrade."
)

func (e *exam) home(context.Context) {
	info, err := os.Stat(string(e.dir))
	if errors.Is(err, fs.ErrNotExist) {
		if parent := nearestFolder(string(e.dir)); !writable(parent) {
			e.note(Problem, fmt.Sprintf("%s can't be made, since this user may not write %s", e.dir, parent), "Name another folder in $"+home.Variable+".")
		}
		e.passed("%s will be made at the first start", e.dir)
		return
	} else if err != nil || !info.IsDir() {
		e.note(Problem, fmt.Sprintf("%s is not a folder that this user can reach", e.dir), "Name another in $"+home.Variable+", or move this out of the way.")
		return
	}
	path := shellquote.Quote(string(e.dir))
	switch {
	case !mine(info) && !daemon.Apart():
		e.note(Problem, fmt.Sprintf("%s belongs to another user", e.dir), "Run reins as that user, or name a folder of your own in $"+home.Variable+".")
		return
	case exposed(info) && mine(info):
		e.note(Problem, fmt.Sprintf("%s has mode %04o, so other users can reach into it", e.dir, info.Mode().Perm()), "chmod 700 "+path)
	case !writable(string(e.dir)):
		e.note(Problem, fmt.Sprintf("%s can't be written", e.dir), "chmod 700 "+path+", and check that its disk is not mounted read-only.")
	}
	e.serviceFiles()
	if err := e.dir.CheckFormat(); errors.Is(err, home.ErrNewer) {
		e.note(Problem, err.Error(), upgrade)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.note(Problem, err.Error(), "Copy that file from a backup.")
	}
	e.passed("%s is yours alone", e.dir)
}

// serviceFiles tells of the first of the services' files that they could not use.
func (e *exam) serviceFiles() {
	all := shellquote.Quote(string(e.dir))
	keys := []string{e.dir.Identity(), e.dir.Approver(), e.dir.Paired()}
	for _, folder := range append(keys, e.dir.Data(), e.dir.Run(), e.dir.Logs()) {
		paths := []string{folder}
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
		for _, path := range paths {
			switch info, err := os.Lstat(path); {
			case err != nil:
			case !mine(info):
				e.note(Problem, path+" belongs to another user, as after a start with sudo", "sudo chown -R \"$USER\" "+all)
				return
			// Keys may be read-only.
			case !slices.Contains(keys, folder) && info.Mode().Perm()&0o200 == 0:
				e.note(Problem, path+" can't be written", "chmod -R u+rwX "+shellquote.Quote(folder))
				return
			}
		}
	}
}

// nearestFolder returns the path itself, or the nearest above it that exists.
func nearestFolder(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

func (e *exam) disk(context.Context) {
	path := nearestFolder(e.dir.Data())
	free, err := freeSpace(path)
	left := fmt.Sprintf("%d MiB are free for %s", free>>20, path)
	const fix = "Free some space. To keep less output, lower limits.hostOutputBytes or limits.outputRetentionSeconds in reins.json."
	switch {
	case err != nil: // The check of the home says why.
	case free < fullDisk:
		e.note(Problem, "only "+left+", and a command that can't be recorded is refused", fix)
	case free < lowDisk:
		e.note(Warning, "only "+left, fix)
	default:
		e.passed("%s", left)
	}
}

func (e *exam) files(context.Context) {
	for _, problem := range []error{config.Open(string(e.dir)).Problem(), config.OpenApprovals(string(e.dir)).Problem()} {
		if errors.Is(problem, home.ErrNewer) {
			e.note(Problem, problem.Error(), upgrade)
		} else if problem != nil {
			e.note(Problem, problem.Error(), "Correct the file. Until then a service that runs keeps its last good version, and one that is stopped won't start.")
		}
	}
	if e.settings == nil {
		return
	}
	for _, id := range e.agents() {
		agent := e.settings.Agent(id)
		if agent.Restriction != "" {
			e.note(Problem, fmt.Sprintf("agent %s can run nothing, since Reins can't enforce this: %s", id, agent.Restriction), "Take that setting out of reins.json.")
		}
		localHost := slices.Contains(e.local(), daemon.Host)
		// Under a supervisor the host may have other rights.
		ownHost := localHost && !daemon.Supervised(e.dir)
		if _, err := account.Lookup(agent.Exec.RunAs); ownHost && err != nil || (localHost || e.node != nil) && errors.Is(err, account.ErrUnknown) {
			e.note(Problem, fmt.Sprintf("agent %s can run nothing on this host: %v", id, err), "Change "+e.settings.KeyOf(id, "tools.exec.runAs")+" in reins.json.")
		}
		change := "Change " + e.settings.KeyOf(id, "workspace") + " in reins.json."
		nearest := nearestFolder(agent.Workspace)
		if info, err := os.Stat(nearest); err == nil && !info.IsDir() {
			e.note(Problem, fmt.Sprintf("the workspace %s can't be used, since %s is not a folder", agent.Workspace, nearest), change)
		} else if ownHost && agent.Exec.RunAs == "" && nearest != agent.Workspace && !writable(nearest) {
			e.note(Problem, fmt.Sprintf("the workspace %s can't be made, since this user may not write %s", agent.Workspace, nearest), change)
		}
	}
	e.passed("%s and %s are valid or absent", config.FileName, config.ApprovalsFileName)
}

// databases leaves out those of the services that run, which have opened them.
func (e *exam) databases(ctx context.Context) {
	checked := false
	for _, service := range daemon.WithDatabases() {
		if !service.HasDatabase(e.dir) && (os.Getenv(home.DatabaseVariable) == "" || service.Elsewhere() != "") {
			if service.Elsewhere() == "" && service.Info(e.dir).GRPC != "" {
				e.note(Problem, fmt.Sprintf("%s has run with this home, and its database is not in %s", service, e.dir.Data()),
					"Put it back, or use `reins restore` in a new home. `reins up` would begin with an empty one.")
			}
			continue
		} else if checked = true; service.Running(e.dir) {
			continue
		} else if _, err := service.Version(ctx, e.dir); err != nil {
			return // The check of the programs tells of it.
		}
		// The error has come through another program, as text.
		if err := service.CheckDatabase(ctx, e.dir); err != nil && strings.HasSuffix(err.Error(), home.ErrNewer.Error()) {
			e.note(Problem, err.Error(), upgrade)
		} else if err != nil {
			e.note(Problem, err.Error(), "For PostgreSQL, check the server and $"+home.DatabaseVariable+". For a damaged file, use `reins restore` in a new home.")
		}
	}
	if checked {
		e.passed("they are open, or can be opened")
	}
}
