package sandboxes

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/paths"
)

// What is in a checkout may be a sandbox's work, so git is never run on it here, and no link is followed.

func kindOf(path string) (kind fs.FileMode, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, false
	}
	return info.Mode().Type(), true
}

func isFolder(path string) bool {
	kind, _ := kindOf(path)
	return kind.IsDir()
}

func isFile(path string) bool {
	kind, exists := kindOf(path)
	return exists && kind.IsRegular()
}

// pointer returns the path that one of git's one-line files holds.
func pointer(file string) string {
	if !isFile(file) {
		return ""
	}
	// Should it have become a named pipe, that must not block.
	opened, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer opened.Close()
	_ = opened.SetReadDeadline(time.Now()) // Only a pipe has deadlines.
	text, _ := io.ReadAll(io.LimitReader(opened, 4096))
	return strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: ")
}

func from(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// worktreeOf returns the folder that a repository keeps for its linked worktree at top, or "".
// The repository must name the worktree too, or a sandbox could claim any repository.
func worktreeOf(top string) string {
	link := filepath.Join(top, ".git")
	own := from(top, pointer(link))
	common := filepath.Dir(filepath.Dir(own))
	if paths.Within(top, own) || filepath.Base(filepath.Dir(own)) != "worktrees" || !isFile(filepath.Join(common, "HEAD")) || !isFolder(filepath.Join(common, "objects")) ||
		from(own, pointer(filepath.Join(own, "gitdir"))) != link {
		return ""
	}
	return own
}

// Root returns what `--sandbox` mounts for a folder: the top of its checkout, or else itself.
func (m *Manager) Root(launchDir string) string {
	for dir := launchDir; !m.closed(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// Anyone could have made a repository of a folder such as /tmp.
		if info, err := os.Stat(dir); err != nil || info.Mode()&fs.ModeSticky != 0 {
			break
		} else if isFolder(filepath.Join(dir, ".git")) || worktreeOf(dir) != "" {
			return dir
		}
	}
	return launchDir
}

// gitMounts go on top of a writable mount. They keep the hooks and settings of its repository, which
// git would run outside, from being changed or swapped, and bring in the repository of a linked worktree.
func gitMounts(checkout config.Bind) (mounts []config.Bind) {
	add := func(in config.Bind, name string, writable bool) config.Bind {
		mount := config.Bind{Source: filepath.Join(in.Source, name), Target: filepath.Join(in.Target, name), Writable: writable}
		if isFolder(mount.Source) || isFile(mount.Source) {
			mounts = append(mounts, mount)
		}
		return mount
	}
	link := filepath.Join(checkout.Source, ".git")
	var repository config.Bind
	if isFolder(link) {
		repository = add(checkout, ".git", true)
		add(repository, "worktrees", false)
	} else if add(checkout, ".git", false); worktreeOf(checkout.Source) != "" {
		own := config.Bind{Source: worktreeOf(checkout.Source), Target: from(checkout.Target, pointer(link))}
		repository = add(own, "../..", true)
		add(own, "..", false)
		add(own, ".", true)
		add(own, "commondir", false)
		add(own, "gitdir", false)
		add(own, "config.worktree", false)
		// Or `git worktree prune` would take the worktree for gone.
		if back := from(own.Target, pointer(filepath.Join(own.Source, "gitdir"))); back != filepath.Join(checkout.Target, ".git") {
			mounts = append(mounts, config.Bind{Source: link, Target: back})
		}
	} else {
		return mounts
	}
	_ = os.Mkdir(filepath.Join(repository.Source, "hooks"), 0o755) // or a command could make it
	for _, name := range []string{"hooks", "config", "config.worktree"} {
		add(repository, name, false)
	}
	return mounts
}
