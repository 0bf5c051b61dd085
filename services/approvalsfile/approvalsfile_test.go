package approvalsfile

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/seeded"
)

type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileIn(home string) string { return filepath.Join(home, config.ApprovalsFileName) }

func homeWith(t *testing.T, text string) string {
	home := t.TempDir()
	must(t, os.WriteFile(fileIn(home), []byte(text), 0o600))
	return home
}

func textOf(t tester, home string) string {
	t.Helper()
	data, err := os.ReadFile(fileIn(home))
	must(t, err)
	return string(data)
}

func load(t tester, home string) map[string]config.AgentApprovals {
	t.Helper()
	approvals, err := config.OpenApprovals(home).Load()
	must(t, err)
	return approvals.Agents
}

func allow(home, pattern string) error {
	_, err := Add(home, "main", Allowlist, config.Rule{Pattern: pattern})
	return err
}

const handwritten = "\ufeff// ours\r\n{\r\n\tagents: {\r\n\t\tMain: {\r\n\t\t\tmcpTools: [{server: 'notes'}],\r\n" +
	"\t\t\tallowlist: [\r\n\t\t\t\t'date', // harmless\r\n\t\t\t\t'=command:0123',\r\n\t\t\t],\r\n\t\t},\r\n\t},\r\n\tsocket: {token: 't'},\r\n}"

func TestAddThenRemoveRestoresEveryByte(t *testing.T) {
	home := homeWith(t, handwritten)
	added, err := Add(home, "main", Allowlist, config.Rule{Pattern: "git", Args: []string{}})
	must(t, err)
	line := "\t\t\t\t" + `{"id": "` + added[0].ID + `", "pattern": "git", "args": []},` + "\r\n"
	if got, want := textOf(t, home), strings.Replace(handwritten, "\t\t\t],", line+"\t\t\t],", 1); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if removed, err := Remove(home, "", "", added[0].ID); len(removed) != 1 || err != nil || textOf(t, home) != handwritten {
		t.Errorf("removed %q, %v, leaving %q", removed, err, textOf(t, home))
	}
}

func TestPresets(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new")
	if removed, err := Remove(home, "", "", "coding"); len(removed) != 0 || err != nil {
		t.Fatal(removed, err)
	}
	for _, agent := range []string{"main", "MAIN", "*"} {
		must(t, AddPreset(home, agent, "Coding"))
	}
	if err := AddPreset(home, "main", "codin"); err == nil {
		t.Error("an unknown preset was added")
	}
	if removed, err := Remove(home, "main", "", "coding"); len(removed) != 1 || err != nil {
		t.Error(removed, err)
	}
	if agents := load(t, home); len(agents["main"].Presets) != 0 || !slices.Equal(agents["*"].Presets, []string{"coding"}) {
		t.Error(agents)
	}
}

func TestRefusalsLeaveTheFileAlone(t *testing.T) {
	for _, c := range []struct {
		text, agent string
		rule        config.Rule
		want        string
	}{
		{``, "main", config.Rule{Pattern: "ls"}, "the file is empty"},
		{`{defaults: {securty: "deny"}}`, "main", config.Rule{Pattern: "ls"}, "defaults.securty"},
		{`{}`, "main", config.Rule{Pattern: "ls", ArgPattern: "("}, "agents.main.allowlist[0].argPattern"},
		{`{}`, "", config.Rule{Pattern: "ls"}, "needs an agent id"},
		{`{}`, "main", config.Rule{Pattern: "ls", Args: []string{"\xff"}}, "not valid UTF-8"},
		{`{}`, "main", config.Rule{Pattern: "=command:0"}, "would admit nothing"},
	} {
		synctest.Test(t, func(t *testing.T) {
			home := homeWith(t, c.text)
			if _, err := Add(home, c.agent, Allowlist, c.rule); err == nil || !strings.Contains(err.Error(), c.want) || textOf(t, home) != c.text {
				t.Errorf("got %v and %q, want %s", err, textOf(t, home), c.want)
			}
		})
	}
}

func TestKeepsLinkAndMode(t *testing.T) {
	home, dotfiles := t.TempDir(), homeWith(t, "{}")
	must(t, os.Chmod(fileIn(dotfiles), 0o640))
	must(t, os.Symlink(fileIn(dotfiles), fileIn(home)))
	must(t, allow(home, "ls"))
	info, err := os.Stat(fileIn(dotfiles))
	must(t, err)
	if left, _ := os.ReadDir(dotfiles); info.Mode() != 0o640 || len(load(t, dotfiles)) != 1 || len(left) != 1 {
		t.Errorf("mode %v, files %v, text %s", info.Mode(), left, textOf(t, dotfiles))
	}
	must(t, os.WriteFile(filepath.Join(dotfiles, "openclaw.json"), nil, 0o600))
	if err := allow(home, "rm"); err == nil || !strings.Contains(err.Error(), "OpenClaw's folder") {
		t.Errorf("through a link into OpenClaw's folder: %v", err)
	}
}

func TestEditsAgreeWithAModel(t *testing.T) {
	type place struct {
		agent string
		list  List
	}
	home, later := t.TempDir(), float64(time.Now().Add(time.Hour).UnixMilli())
	rules := rapid.Custom(func(t *rapid.T) config.Rule {
		return config.Rule{
			Pattern:   rapid.SampledFrom([]string{"a", "b"}).Draw(t, "pattern"),
			Args:      rapid.SampledFrom([][]string{nil, {}, {"\"\n,"}}).Draw(t, "args"),
			ExpiresAt: rapid.SampledFrom([]float64{0, 1, later, later + 1}).Draw(t, "expiry"),
		}
	})
	starts := []string{`{}`, "{\n}", `{agents: null}`, `{agents: {Main: null, '*': {denylist: null}}}`,
		"{agents: {main: {allowlist: [ // none\n]}}}", "{agents: {ops: {asklist: [{pattern: 'a', expiresAt: 1e12}]}}}"}
	seeded.Check(t, func(t *rapid.T) {
		must(t, os.WriteFile(fileIn(home), []byte(rapid.SampledFrom(starts).Draw(t, "start")), 0o600))
		model := map[place][]config.Rule{}
		for step := range rapid.IntRange(1, 8).Draw(t, "steps") {
			at := place{
				rapid.SampledFrom([]string{"main", "*"}).Draw(t, "agent"),
				rapid.SampledFrom([]List{Allowlist, Denylist}).Draw(t, "list"),
			}
			batch := rapid.SliceOfN(rules, 1, 3).Draw(t, "rules")
			if step%3 == 2 {
				removed, err := Remove(home, at.agent, at.list, batch[0].Pattern)
				must(t, err)
				before := len(model[at])
				model[at] = slices.DeleteFunc(model[at], func(r config.Rule) bool { return r.Pattern == batch[0].Pattern })
				if len(removed) != before-len(model[at]) {
					t.Fatalf("removed %q of %d, leaving %d", removed, before, len(model[at]))
				}
				continue
			}
			_, err := Add(home, at.agent, at.list, batch...)
			must(t, err)
			for _, rule := range batch {
				switch i := slices.IndexFunc(model[at], func(r config.Rule) bool {
					return r.Pattern == rule.Pattern && reflect.DeepEqual(r.Args, rule.Args)
				}); {
				case rule.ExpiresAt == 1:
				case i < 0:
					model[at] = append(model[at], rule)
				case rule.ExpiresAt == 0 || model[at][i].ExpiresAt == 0:
					model[at][i].ExpiresAt = 0
				default:
					model[at][i].ExpiresAt = max(rule.ExpiresAt, model[at][i].ExpiresAt)
				}
			}
		}
		agents := load(t, home)
		for at, want := range model {
			got := map[List][]config.Rule{Allowlist: agents[at.agent].Allowlist, Denylist: agents[at.agent].Denylist}[at.list]
			if len(agents["ops"].Asklist) != 0 || !slices.EqualFunc(got, want, func(got, want config.Rule) bool {
				want.ID = got.ID
				return got.ID != "" && reflect.DeepEqual(got, want)
			}) {
				t.Fatalf("%v: want %+v in\n%s", at, want, textOf(t, home))
			}
		}
	})
}

func TestDescribe(t *testing.T) {
	expiry := time.Date(2030, 1, 2, 3, 4, 0, 0, time.Local)
	for want, rule := range map[string]config.Rule{
		`git with any arguments, in any directory, until revoked`:                   {Pattern: "git"},
		`git with arguments that match /^log\b\n/, in any directory, until revoked`: {Pattern: "git", ArgPattern: "^log\\b\n"},
		`ls with no arguments, only in /src, until 2030-01-02 03:04 ` + expiry.Format("MST"): {
			Pattern: "ls", Args: []string{}, Cwd: "/src", ExpiresAt: float64(expiry.UnixMilli()),
		},
		`rm with exactly the arguments -f "a b" "" "\u202e\x1b", in any directory, until revoked`: {
			Pattern: "rm", Args: []string{"-f", "a b", "", "\u202e\x1b"},
		},
	} {
		if got := Describe(rule); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
