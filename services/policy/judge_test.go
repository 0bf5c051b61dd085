package policy

import (
	"strings"
	"testing"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// emptyHost has no files but the programs of a plan.
type emptyHost struct{}

func (emptyHost) Home() string               { return "/home/user" }
func (emptyHost) Find(string) string         { return "" }
func (emptyHost) Exists(string) bool         { return false }
func (emptyHost) Same(a, b string) bool      { return a == b }
func (emptyHost) Written() []string          { return nil }
func (emptyHost) Folders() []string          { return nil }
func (emptyHost) Real(_, path string) string { return path }
func (emptyHost) Aliases(p Program) []string { return []string{p.Path} }
func (emptyHost) Skill(string) string        { return "" }

func TestLayers(t *testing.T) {
	const (
		lists   = `"allowlist": ["listed", "asked", "denied"], "asklist": ["asked", "unlisted", "denied"], "denylist": [{"pattern": "denied", "reason": "call Kim"}]`
		main    = `"agents": {"main": {` + lists + `}}`
		byList  = `"defaults": {"askFallback": "allowlist"}, ` + main
		anyways = `"defaults": {"askFallback": "full"}, ` + main
	)
	for _, row := range []struct {
		// levels are security/ask for reins.json and then the call.
		levels, channel, file, program string
		want                           pb.Verdict
		reason                         string
		fallback                       bool
	}{
		{levels: "full/off", program: "other", want: allow},
		{levels: "full/on-miss", program: "other", want: allow},
		{levels: "deny/off full/always", file: main, program: "listed", want: deny, reason: "security=deny in reins.json"},
		{levels: "allowlist/off full/off", program: "other", want: deny, reason: "security=allowlist in reins.json"},
		{levels: "full/off allowlist/", program: "other", want: deny, reason: "security=allowlist in the call"},
		{levels: "allowlist/on-miss /off", program: "other", want: ask},
		{levels: "allowlist/on-miss", file: main, program: "listed", want: allow},
		{levels: "full/off /always", program: "other", want: ask, reason: "ask=always in the call"},
		{levels: "future/", program: "other", want: deny},

		{levels: "full/off", channel: "always", program: "other", want: allow},
		{levels: "allowlist/on-miss", channel: "always", file: main, program: "listed", want: ask},
		{levels: "full/off", channel: "always", file: `"defaults": {"ask": "on-miss"}`, program: "other", want: ask},

		{levels: "full/off", file: `"defaults": {"security": "deny"}`, program: "other", want: deny, reason: "security=deny in exec-approvals.json"},
		{levels: "allowlist/off", file: `"defaults": {"security": "full"}`, program: "other", want: deny},
		{file: `"defaults": {"security": "deny"}, "agents": {"*": {"security": "full"}}`, program: "other", want: allow},
		{file: `"agents": {"*": {"security": "deny"}, "Main": {"security": "full"}}`, program: "other", want: allow},
		{file: `"agents": {"*": {"security": "deny"}, "main": {"ask": "off"}}`, program: "other", want: deny},
		{file: `"agents": {"someone": {"security": "deny"}}`, program: "other", want: allow},
		{file: `"agents": {"default": {"security": "deny"}}`, program: "other", want: deny},
		{file: `"agents": {"*": {"allowlist": ["listed"]}, "main": {"security": "allowlist", "allowlist": ["x"]}}`, program: "listed", want: allow},
		{file: `"agents": {"*": {"denylist": ["other"]}, "main": {"allowlist": ["other"]}}`, program: "other", want: deny},
		{file: `"agents": {"main": {"denylist": [{"pattern": "other", "expiresAt": 1e11}]}}`, program: "other", want: allow},

		{levels: "full/off", file: main, program: "denied", want: deny, reason: "call Kim (agents.main.denylist: denied in exec-approvals.json)"},
		{levels: "full/off", file: main, program: "asked", want: ask, reason: "agents.main.asklist: asked"},
		{levels: "allowlist/off", file: main, program: "asked", want: ask},
		{levels: "allowlist/off", file: main, program: "unlisted", want: deny},
		{levels: "allowlist/always", file: anyways, program: "denied", want: deny},

		{levels: "allowlist/always", file: main, program: "listed", want: ask},
		{levels: "allowlist/always", file: byList, program: "listed", want: ask, fallback: true},
		{levels: "full/always", file: byList, program: "listed", want: ask, fallback: true},
		{levels: "full/always", file: byList, program: "other", want: ask},
		{levels: "allowlist/on-miss", file: byList, program: "asked", want: ask},
		{levels: "allowlist/on-miss", file: anyways, program: "other", want: ask, fallback: true},
	} {
		file, err := config.ParseApprovals([]byte(`{` + row.file + `}`))
		if err != nil {
			t.Fatal(err)
		}
		settings := &pb.Policy{ChannelAsk: row.channel}
		for i, level := range strings.Fields(row.levels) {
			security, ask, _ := strings.Cut(level, "/")
			settings.Levels = append(settings.Levels, &pb.Policy_Level{Layer: []string{"reins.json", "the call"}[i], Security: security, Ask: ask})
		}
		path := "/opt/" + row.program
		plan := []*Segment{{Text: row.program, Dirs: []string{"/"}, Program: Program{Name: row.program, Path: path, Real: path, OnPath: true}}}
		layers := Merge(settings, file, "main", time.UnixMilli(1e12))
		d := Judge(plan, layers, emptyHost{})
		if j := d.Judgement; j.Verdict != row.want || !strings.Contains(j.Reason, row.reason) || d.Fallback != row.fallback || layers.Open() && j.Verdict != allow {
			t.Errorf("%+v: got %v, fallback %v, open %v. %s", row, j.Verdict, d.Fallback, layers.Open(), j.Reason)
		}
	}
}

func TestCanStartWith(t *testing.T) {
	for _, row := range []struct {
		pattern, lead string
		want          bool
	}{
		{`^push\b`, "commit -m", false},
		{`^(push|pull) .*-f`, "log", false},
		{`^push\b`, "", true},
		{`^push --force`, "push", true},
		{`^(push|pull) .*-f`, "pull origin", true},
		{`^c.m+it\s`, "commit -m", true},
		{`\bpush\b`, "commit", true},
		{`^push|-f`, "commit", true},
		{`^(?!status)`, "commit", true},
		{`^[^]x`, "ax", true},
	} {
		if got := canStartWith(row.pattern, row.lead); got != row.want {
			t.Errorf("%+v: got %v", row, got)
		}
	}
}

func TestRequiredLead(t *testing.T) {
	for pattern, want := range map[string]string{
		`^push\b`: "push", `^run build(?: |$)`: "run build", `^pushy?`: "push", `^ab{0}`: "a", `^ab+`: "ab",
		`^push|pull`: "", `push`: "", `^(a)`: "",
	} {
		if got := requiredLead(pattern); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}
