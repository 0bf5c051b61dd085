package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/reins/reins/services/policy/programs"
)

// codingPreset runs the workspace's own code anyway, so it may find programs there.
const codingPreset = "coding"

// admission is what the allowlist says about a segment, whatever the mode.
type admission struct {
	ok          bool
	rule, layer string // what admitted it
	why         string // why nothing did
	grantable   bool   // a new allow rule would admit it
	used        []*rule
	byTarget    bool
	byPreset    bool
	planted     bool // it could run what a sandbox has left
}

func (m *matcher) admit(s *Segment) admission {
	a := m.byLists(s)
	if why := m.planted(s, a.byPreset); why != "" {
		// A rule can take the place of a preset.
		return admission{why: why, planted: true, grantable: a.byPreset && m.planted(s, false) == ""}
	}
	return a
}

func (m *matcher) byLists(s *Segment) admission {
	switch {
	case m.policy.GetStrictInlineEval() && evaluatesInline(s):
		return admission{why: "it runs inline code, and strictInlineEval is on in " + configLayer}
	case s.Kind == Launched:
		return admission{ok: true}
	case s.Miss != "":
		return admission{why: s.Miss}
	}
	// A safe bin opens no file, so the `..` of `jq ..` is not a path.
	safe, whyUnsafe := m.safeBin(s)
	switch {
	case s.Private != "" && !safe:
		return admission{why: fmt.Sprintf("%s is inside Reins's own state", quote(s.Private))}
	case s.Kind != Run:
		return admission{ok: true, rule: "ordinary shell"}
	}
	listed := m.listed(s)
	if listed.ok && (s.Private == "" || !safe) {
		return listed
	}
	if safe {
		return admission{ok: true, rule: "safeBins: " + s.Program.Base(), layer: configLayer}
	}
	preset := m.preset(s)
	if preset.ok {
		return preset
	}
	if skill := m.skill(s.Program); skill != "" {
		return admission{ok: true, rule: "autoAllowSkills: " + skill, layer: fileLayer}
	}
	return admission{grantable: true, why: cmp.Or(preset.why, listed.why, whyUnsafe, "no allow rule in "+fileLayer+" matches it")}
}

func evaluatesInline(s *Segment) bool {
	return s.Kind != Wrapper && (s.Traits.InlineEval || s.Traits.ReadsStdin && s.Fed)
}

// listed needs a rule for each directory that the segment may run in.
func (m *matcher) listed(s *Segment) admission {
	var a admission
	for _, dir := range s.Dirs {
		r, near, byTarget := m.allowRule(s, dir)
		if r != nil {
			a.ok, a.rule, a.layer = true, r.String(), fileLayer
			a.used, a.byTarget = append(a.used, r), a.byTarget || byTarget
			continue
		}
		if near == nil {
			return admission{}
		}
		why := fmt.Sprintf("%s allows %s only with other arguments or elsewhere (%s)", fileLayer, s.Program.Base(), near)
		if _, known := s.known(); !known {
			why += ", and an argument is not known before the run"
		}
		return admission{why: why}
	}
	return a
}

func (m *matcher) safeBin(s *Segment) (ok bool, whyNot string) {
	name := s.Program.Base()
	if s.Kind != Run || !slices.Contains(m.policy.GetSafeBins(), name) {
		return false, ""
	}
	_, known := s.known()
	switch {
	case s.Traits.Interpreter || s.Traits.Shell || s.Traits.Launcher:
		return false, name + " runs other code, so it can't be a safe bin"
	case !s.Program.Trusted:
		return false, s.Program.Path + " is not in a trusted directory (safeBinTrustedDirs), so it is not a safe bin"
	case !known:
		return false, name + " is a safe bin only with literal arguments"
	}
	if err := programs.CheckSafeBin(name, s.Args, m.policy.GetSafeBinProfiles()[name]); err != nil {
		return false, fmt.Sprintf("%s is a safe bin only while it filters stdin: %v", name, err)
	}
	return true, ""
}

func (m *matcher) preset(s *Segment) (a admission) {
	p := s.Program
	name := p.Name
	switch {
	case p.Trusted:
		name = p.Base()
	case filepath.IsAbs(name), !p.OnPath && name == p.Base():
		return a
	}
	for _, agent := range m.agents {
		for _, preset := range agent.presets {
			known, err := programs.PresetAdmits(preset, name, s.Args)
			if known && err == nil && preset == codingPreset {
				err = programs.CheckDirectory(name, s.Args, s.Project)
			}
			switch {
			case !known:
			case err != nil:
				a.why = fmt.Sprintf("the %s preset in %s does not admit it: %v", preset, fileLayer, err)
			case p.InWorkspace && preset != codingPreset:
				a.why = fmt.Sprintf("the %s preset in %s does not admit %s, which is in the workspace", preset, fileLayer, p.Path)
			default:
				return admission{ok: true, byPreset: true, rule: fmt.Sprintf("agents.%s.presets: %s", agent.key, preset), layer: fileLayer}
			}
		}
	}
	return a
}

func (m *matcher) skill(p Program) string {
	if !m.skills || !p.OnPath || p.InWorkspace {
		return ""
	}
	return m.host.Skill(p.Name)
}

// Vouches names a rule or setting that would admit the program with some arguments, or returns "".
func (l *Layers) Vouches(p Program, host Host) string {
	m := matcher{Layers: l, host: host}
	for _, agent := range l.agents {
		for _, r := range agent.lists[allowlist].all {
			if g := newGlob(r.Pattern); !g.bare && g.literal && !r.Expired(l.now) && p.Real != "" &&
				host.Same(expandHome(g.text, host.Home()), p.Real) {
				return r.String()
			}
		}
		for _, preset := range agent.presets {
			if known, _ := programs.PresetAdmits(preset, p.Name, nil); known && (p.OnPath || p.Trusted) {
				return "the " + preset + " preset"
			}
		}
	}
	for r := range m.rules(allowlist, p.paths(), func(g glob) bool { ok, _ := m.naming(g, p); return ok }) {
		return r.String()
	}
	if p.Trusted && slices.Contains(l.policy.GetSafeBins(), p.Base()) {
		return "safeBins"
	}
	if skill := m.skill(p); skill != "" {
		return "the skill " + skill
	}
	return ""
}
