package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/policy"
)

// CheckPatch judges a patch that would write or remove these absolute paths. Where anything
// restricts commands, a file through which it could get around that is a miss.
func CheckPatch(r Request, paths []string) *Result {
	layers := r.layers()
	if layers.Open() && !r.Explain {
		return unrestricted()
	}
	guard := patchGuard{host: r.host(), layers: layers, request: r}
	guard.findLinked()
	writes := make([]policy.Write, len(paths))
	files := make([]plan.File, len(paths))
	for i, path := range paths {
		writes[i] = policy.Write{Path: path, Miss: guard.objection(path)}
		files[i] = plan.File{Kind: plan.Input, Path: path}
	}
	return r.result(policy.JudgeWrites(writes, layers), files)
}

type patchGuard struct {
	*host
	layers  *policy.Layers
	request Request
	linked  map[string]string // what guarded files really are, with the objection to each
}

const (
	isPolicy  = "it is a policy file, or part of Reins's own state"
	isStartup = "a shell or an allowed program may run what it holds"
)

// findLinked follows the guarded files that have a fixed place, since people link them into a repository.
func (g *patchGuard) findLinked() {
	g.linked = map[string]string{}
	env := g.request.Env
	for _, dir := range slices.Compact([]string{g.Home(), environ.Lookup(env, "HOME"), environ.Lookup(env, "ZDOTDIR"), g.request.Workspace}) {
		for _, path := range environ.StartupPaths(dir) {
			g.linked[g.Real("", path)] = isStartup
		}
	}
	for _, name := range []string{"BASH_ENV", "ENV", "GIT_CONFIG_GLOBAL", "RIPGREP_CONFIG_PATH"} {
		g.linked[g.Real("", environ.Lookup(env, name))] = isStartup
	}
	for _, name := range []string{config.ApprovalsFileName, "reins.json"} {
		g.linked[g.Real("", filepath.Join(g.request.StateDir, name))] = isPolicy
	}
	delete(g.linked, "")
}

func (g *patchGuard) objection(path string) string {
	target := g.Real("", path)
	// direct differs from target where the file itself is a link, which a patch may replace or write through.
	direct := filepath.Join(g.Real("", filepath.Dir(path)), filepath.Base(path))
	if target == "" {
		return "its links can't be followed"
	}
	names := slices.Compact([]string{path, direct, target})
	if g.IsPrivate(direct) || g.IsPrivate(target) || g.isSkill(target) {
		return isPolicy
	}
	for dir := target; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if why := g.linked[dir]; why != "" {
			return why
		}
	}
	if slices.ContainsFunc(names, g.runsUnasked) {
		return isStartup
	}
	if g.Exists(target) && !g.IsExecutable(target) {
		return ""
	}
	for _, p := range g.programs(names, target) {
		if rule := g.layers.Vouches(p, g.host); rule != "" {
			return "it could then be run without approval, under " + rule
		}
		if found := g.Find(p.Name); p.OnPath && found != "" && !g.Same(found, target) {
			return "it could take the place of " + found + " on PATH"
		}
	}
	return ""
}

func (g *patchGuard) isSkill(path string) bool {
	return strings.EqualFold(filepath.Base(path), "SKILL.md") && !g.InWorkspace(path) &&
		slices.ContainsFunc(g.skillDirs, func(dir string) bool { return paths.Within(g.Real("", dir), path) })
}

func (g *patchGuard) runsUnasked(path string) bool {
	folded := strings.ToLower(filepath.ToSlash(path))
	for name := range strings.FieldsSeq(environ.StartupFiles) {
		if strings.HasSuffix(folded, "/"+name) || strings.HasSuffix(name, "/") && strings.Contains(folded, "/"+name) {
			return true
		}
	}
	// To git, any folder with a HEAD may be a repository, whose config and hooks it obeys.
	dir, name := filepath.Split(path)
	if filepath.Base(dir) == "hooks" {
		dir, name = filepath.Dir(filepath.Clean(dir)), "config"
	}
	return name == "HEAD" || name == "config" && g.Exists(filepath.Join(dir, "HEAD"))
}

// programs returns the ways in which a file could be named in a command.
func (g *patchGuard) programs(names []string, target string) []policy.Program {
	var all []policy.Program
	for _, name := range names {
		all = append(all, g.Describe(filepath.Base(name), name, false))
	}
	exists := g.Exists(target)
	for _, folder := range g.Folders() {
		candidates := slices.Clone(names)
		if exists {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				if entry.Type()&os.ModeSymlink != 0 {
					candidates = append(candidates, entry.Name())
				}
			}
		}
		for _, candidate := range candidates {
			name := filepath.Base(candidate)
			if path := filepath.Join(folder, name); g.Real("", path) == target {
				all = append(all, g.Describe(name, path, true))
			}
		}
	}
	return all
}
