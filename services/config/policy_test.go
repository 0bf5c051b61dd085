package config

import (
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestPolicyLayers(t *testing.T) {
	user := userHome(t)
	c := mustParse(t, `{
		limits: {shellNesting: 8}, skills: {entries: {}, load: {watch: true, extraDirs: ["~/skills"]}},
		tools: {exec: {mode: "ask", ask: "always", runAs: "agent", strictInlineEval: true,
			safeBinProfiles: {One: {maxPositional: 1}, two: {deniedFlags: ["-f"]}}}},
		agents: {entries: {a: {tools: {exec: {mode: "deny", runAs: "", strictInlineEval: false,
			safeBins: [], safeBinTrustedDirs: ["~/bin"], safeBinProfiles: {two: {minPositional: 2}}}}}}}}`)
	want := &pb.Policy{
		Levels: []*pb.Policy_Level{
			{Layer: "reins.json tools.exec.mode", Security: "allowlist", Ask: "on-miss"},
			{Layer: "reins.json tools.exec.ask", Ask: "always"},
		},
		SafeBins:           []string{"jq", "cut", "uniq", "head", "tail", "tr", "wc"},
		SafeBinTrustedDirs: systemDirs(),
		SafeBinProfiles:    map[string]*pb.Policy_SafeBinProfile{"one": {MaxPositional: 1}, "two": {DeniedFlags: []string{"-f"}}},
		StrictInlineEval:   true,
		SkillDirs:          []string{filepath.FromSlash("/home/skills"), filepath.Join(user, "skills")},
		MaxNesting:         8,
	}
	check := func(id, runAs string) {
		if got := c.Agent(id).Exec; !proto.Equal(got.Policy, want) || got.RunAs != runAs {
			t.Errorf("%s runs as %q:\n got %v\nwant %v", id, got.RunAs, got.Policy, want)
		}
	}
	check("main", "agent")

	want.Levels[0] = &pb.Policy_Level{Layer: "reins.json agents.entries.a.tools.exec.mode", Security: "deny", Ask: "off"}
	want.SafeBins, want.StrictInlineEval = nil, false
	want.SafeBinTrustedDirs = append(systemDirs(), filepath.Join(user, "bin"))
	want.SafeBinProfiles["two"] = &pb.Policy_SafeBinProfile{MinPositional: 2, MaxPositional: 2}
	check("a", "")
}
