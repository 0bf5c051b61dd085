package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/services/paths"
)

// maxFrontMatter is how much of a SKILL.md is read.
const maxFrontMatter = 64 << 10

// host is what policy may ask about this machine.
type host struct {
	*plan.Machine
	skillDirs []string
	skills    map[string]string // by program; nil until asked
	written   func() []string
}

// Written returns the folders that a sandbox could write.
func (h *host) Written() []string { return h.written() }

// Skill returns the name of a skill that declares the program, or "".
func (h *host) Skill(program string) string {
	if h.skills == nil {
		h.skills = map[string]string{}
		for _, dir := range h.skillDirs {
			h.addSkill(dir)
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				h.addSkill(filepath.Join(dir, entry.Name()))
			}
		}
	}
	return h.skills[program]
}

func (h *host) addSkill(dir string) {
	for _, name := range []string{"SKILL.md", "skill.md"} {
		path := h.Real("", filepath.Join(dir, name))
		if h.InWorkspace(path) || h.InWorkspace(h.Real("", dir)) || h.InWorkspace(h.Real("", filepath.Dir(dir))) ||
			slices.ContainsFunc(h.Written(), func(folder string) bool { return paths.Within(folder, path) || paths.Within(folder, dir) }) {
			return
		}
		for _, program := range declared(path) {
			if h.skills[program] == "" {
				h.skills[program] = filepath.Base(dir)
			}
		}
	}
}

type skillFile struct {
	version  string
	programs []string
}

// skillFiles holds a skillFile for each path that has been read.
var skillFiles sync.Map

// declared returns the programs of a SKILL.md, unless anyone could have written it.
func declared(path string) []string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || writableByAll(info) {
		return nil
	}
	version := identity(path, info)
	if cached, ok := skillFiles.Load(path); ok && cached.(skillFile).version == version {
		return cached.(skillFile).programs
	}
	content, _ := readStart(path, maxFrontMatter)
	programs := parseSkill(string(content))
	skillFiles.Store(path, skillFile{version, programs})
	return programs
}

// parseSkill reads metadata.openclaw from the front matter. Only that key is given to the
// YAML parser, because descriptions are often not valid YAML.
func parseSkill(text string) []string {
	text, ok := strings.CutPrefix(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"), "---")
	front, _, closed := strings.Cut(text, "\n---")
	_, rest, found := strings.Cut(front, "\nmetadata:")
	if !ok || !closed || !found {
		return nil
	}
	var block strings.Builder
	for line := range strings.Lines(rest) {
		if block.Len() > 0 && !strings.ContainsAny(line[:1], " \t\n#{}]") {
			break
		}
		block.WriteString(line)
	}
	type runtime struct {
		Requires struct {
			Bins    []string
			AnyBins []string `yaml:"anyBins"`
		}
		Install []struct{ Bins []string }
	}
	var metadata struct{ Openclaw, Clawdbot, Clawdis runtime } // the project's names, new and old
	if yaml.Unmarshal([]byte(block.String()), &metadata) != nil {
		return nil
	}
	var programs []string
	for _, r := range []runtime{metadata.Openclaw, metadata.Clawdbot, metadata.Clawdis} {
		programs = slices.Concat(programs, r.Requires.Bins, r.Requires.AnyBins)
		for _, install := range r.Install {
			programs = append(programs, install.Bins...)
		}
	}
	return programs
}
