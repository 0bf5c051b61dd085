package config

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/strictjson"
)

// hostPolicy is the part of a Policy that is the same for all agents.
type hostPolicy struct {
	skillDirs  []string
	maxNesting int32
}

func (r *resolver) hostPolicy(doc *document, limits Limits) hostPolicy {
	own := filepath.Join(r.home, "skills")
	extra := r.directories("skills.load.extraDirs", doc.Skills.Load.ExtraDirs)
	return hostPolicy{skillDirs: append([]string{own}, extra...), maxNesting: int32(limits.ShellNesting)}
}

// policy resolves layers, of which later ones win.
func (r *resolver) policy(host hostPolicy, layers []layer) *pb.Policy {
	p := &pb.Policy{
		Levels:             levels(layers),
		SafeBins:           []string{"jq", "cut", "uniq", "head", "tail", "tr", "wc"},
		SafeBinTrustedDirs: systemDirs(),
		SafeBinProfiles:    map[string]*pb.Policy_SafeBinProfile{},
		SkillDirs:          host.skillDirs,
		MaxNesting:         host.maxNesting,
	}
	for _, l := range layers {
		s, prefix := &l.tools.Exec, l.toolsKey+".exec."
		override(&p.StrictInlineEval, s.StrictInlineEval)
		if s.SafeBins != nil {
			p.SafeBins = nil
			for _, name := range s.SafeBins {
				p.SafeBins = append(p.SafeBins, r.programName(prefix+"safeBins", name))
			}
		}
		if s.SafeBinTrustedDirs != nil {
			p.SafeBinTrustedDirs = append(systemDirs(), r.directories(prefix+"safeBinTrustedDirs", s.SafeBinTrustedDirs)...)
		}
		for _, name := range slices.Sorted(maps.Keys(s.SafeBinProfiles)) {
			key := child(prefix+"safeBinProfiles", name)
			p.SafeBinProfiles[r.programName(key, name)] = r.safeBinProfile(key, s.SafeBinProfiles[name])
		}
	}
	return p
}

// levels returns one level for each of mode, security and ask that is in force.
func levels(layers []layer) []*pb.Policy_Level {
	var mode, security, ask *pb.Policy_Level
	for _, l := range layers {
		s, prefix := &l.tools.Exec, FileName+" "+l.toolsKey+".exec."
		if s.Mode != "" {
			mode = s.Mode.level(prefix + "mode")
		}
		if s.Security != "" {
			security = &pb.Policy_Level{Layer: prefix + "security", Security: string(s.Security)}
		}
		if s.Ask != "" {
			ask = &pb.Policy_Level{Layer: prefix + "ask", Ask: string(s.Ask)}
		}
	}
	return slices.DeleteFunc([]*pb.Policy_Level{mode, security, ask}, func(l *pb.Policy_Level) bool { return l == nil })
}

// systemDirs are the folders that only an administrator can write to. A node may run another
// system than the gateway, so those of Unix are always there.
func systemDirs() []string {
	if root := os.Getenv("SystemRoot"); runtime.GOOS == "windows" && root != "" {
		return []string{"/bin", "/usr/bin", filepath.Join(root, "System32")}
	}
	return []string{"/bin", "/usr/bin"}
}

// programName returns a safe bin's name in lower case, as OpenClaw compares it.
func (r *resolver) programName(key, name string) string {
	trimmed := strings.ToLower(strings.TrimSpace(name))
	if trimmed == "" || strings.ContainsAny(trimmed, `/\*, `) {
		r.fail(key, "must name one program an item, without its folder, found %s", strictjson.Quote(name))
	}
	return trimmed
}

func (r *resolver) safeBinProfile(key string, s safeBinProfile) *pb.Policy_SafeBinProfile {
	const most = 1<<31 - 1
	least := r.number(key+".minPositional", s.MinPositional, 0, 0, most)
	return &pb.Policy_SafeBinProfile{
		MinPositional:     int32(least),
		MaxPositional:     int32(r.number(key+".maxPositional", s.MaxPositional, least, least, most)),
		AllowedFlags:      s.AllowedFlags,
		AllowedValueFlags: s.AllowedValueFlags,
		DeniedFlags:       s.DeniedFlags,
	}
}
