package openclaw

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

const (
	approvalsName = config.ApprovalsFileName
	databaseName  = "state/openclaw.sqlite"
	denyAll       = `{version: 1, defaults: {security: "deny"}}`
)

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folder(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// contents leaves out the lock.
func contents(t *testing.T, dir string) files {
	all := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			all[name] = string(data)
		}
		return err
	}))
	return all
}

// options stands in for the database with a file that holds the document, or "none".
func options(t *testing.T, source files) Options {
	return Options{From: folder(t, source), Home: t.TempDir(), ReadDatabase: func(path string) ([]byte, error) {
		data, err := os.ReadFile(path)
		switch string(data) {
		case "none":
			return nil, nil
		case "damaged":
			return nil, errors.New("damaged")
		}
		return data, err
	}}
}

// imported returns the files written and the report's text, having checked that neither has a secret.
func imported(t *testing.T, source files) (written files, said string) {
	t.Helper()
	o := options(t, source)
	report, err := Import(o)
	must(t, err)
	if !maps.Equal(contents(t, o.From), source) {
		t.Error("OpenClaw's folder changed")
	}
	written, said = contents(t, o.Home), strings.Join(report.Took, "\n")+"\nskipped "+strings.Join(report.Skipped, "\nskipped ")
	if all := written[config.FileName] + written[approvalsName] + said; strings.Contains(all, "SECRET") {
		t.Errorf("a secret came along:\n%s", all)
	}
	return written, said
}

func sameJSON(t *testing.T, got, want string) {
	t.Helper()
	var a, b any
	must(t, errors.Join(strictjson.DecodeFile([]byte(got), &a), strictjson.DecodeFile([]byte(want), &b)))
	if !reflect.DeepEqual(a, b) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func says(t *testing.T, said string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("no %q in:\n%s", part, said)
		}
	}
}

func TestSettings(t *testing.T) {
	written, said := imported(t, files{
		configName: `{
			env: {KEY: "SECRET"}, gateway: {auth: {token: "SECRET"}, tools: {deny: ["browser"]}},
			channels: {irc: {password: "SECRET", allow: ["SECRET"], groups: {a: {tools: {deny: ["web"]}}, b: {tools: {deny: ["process"]}}}}},
			skills: {entries: {a: {apiKey: "SECRET"}}, load: {extraDirs: ["~/skills", "relative"]}},
			tools: {$include: ["parts/a.json5", "parts/b.json5"], deny: ["canvas"], web: {key: "SECRET"}, elevated: {enabled: true}},
			agents: {
				defaults: {workspace: "${WORK}", sandbox: {mode: "all", perSession: true, docker: {env: {KEY: "SECRET"}}}},
				list: [{id: "lead", default: true}, {id: "ci", tools: {exec: {applyPatch: {enabled: true}}}}]}}`,
		"parts/a.json5": `{deny: ["browser"], exec: {mode: "full", safeBins: ["jq", "wc", "tac", "mine"], safeBinProfiles: {mine: {}}}}`,
		"parts/b.json5": `{exec: {$include: "c.json5"}}`,
		"parts/c.json5": `{mode: "ask", passEnv: ["KEY"], notifyOnExitEmptySuccess: true, applyPatch: {workspaceOnly: false}}`,
	})
	sameJSON(t, written[config.FileName], `{
		channels: {irc: {groups: {b: {tools: {deny: ["process"]}}}}},
		skills: {load: {extraDirs: ["~/skills"]}},
		tools: {deny: ["browser", "canvas"],
			exec: {mode: "ask", safeBins: ["wc", "mine"], safeBinProfiles: {mine: {}}, applyPatch: {workspaceOnly: false}}},
		agents: {
			defaults: {sandbox: {mode: "all", scope: "session"}},
			entries: {ci: {workspace: "workspace-ci", tools: {exec: {applyPatch: {enabled: true, workspaceOnly: true}}}}}}}`)
	says(t, said, `tools.exec.mode: "ask"`, "skipped tools.elevated", "skipped agents.defaults.workspace", `skipped "jq" in`,
		`skipped "relative" in`, "agents.defaults.sandbox.docker")
}

func TestRestrictionsCarryOverAndArePointedOut(t *testing.T) {
	for settings, want := range map[string]string{
		`{tools: {deny: ["exec"]}}`:                                                      "tools.deny turns exec off, in Reins too. If it was only there to turn off OpenClaw's own",
		`{agents: {entries: {a: {tools: {profile: "minimal"}}}}}`:                        "agents.entries.a.tools.profile turns exec off",
		`{channels: {irc: {toolsBySender: {bob: {allow: ["read"]}}}}}`:                   "bob.allow is [\"read\"], which binds only some callers",
		`{gateway: {roles: {definitions: {guest: {sandbox: "required", x: "SECRET"}}}}}`: "guest.sandbox is \"required\", which binds",
	} {
		written, said := imported(t, files{configName: settings})
		says(t, said, want)
		says(t, written[config.FileName], `"safeBins"`)
	}
}

func TestApprovals(t *testing.T) {
	bin := folder(t, files{"real": ""})
	link := filepath.ToSlash(filepath.Join(bin, "link"))
	must(t, os.Symlink("real", link))
	written, said := imported(t, files{databaseName: `{version: 1, socket: {token: "SECRET"}, defaults: {ask: "on-miss"}, agents: {
		default: {security: "full", ask: "always", allowlist: [" date "]},
		Ops: {security: "full"},
		main: {security: "allowlist", presets: ["coding"], mcpTools: [], denylist: ["rm"], allowlist: [
			{id: "a", pattern: "git", argPattern: "^log", lastUsedCommand: "git SECRET", lastUsedAt: null, note: "x"},
			{pattern: "/usr/bin/curl", source: "allow-always"},
			{pattern: "/usr/bin/git", source: "allow-always", argPattern: "sha256:cwd-argv:v1:00"},
			{pattern: "=command:00", source: "allow-always", commandText: "SECRET"},
			{pattern: "*", argPattern: "x"}, {pattern: "rg", argPattern: "("}, "bin/rg", "` + link + `"]}}}`})
	sameJSON(t, written[approvalsName], `{version: 1, defaults: {ask: "on-miss"}, agents: {main: {security: "allowlist", ask: "always",
		denylist: ["rm"], allowlist: [{pattern: "date"}, {id: "a", pattern: "git", argPattern: "^log"}]}}}`)
	says(t, said, "git with arguments that match /^log/", "skipped agents.Ops", `"/usr/bin/curl": it is an old approval`,
		"only a hash of the arguments", "only a hash of the command", "bad regular expression", "only the target of a link")
}

func TestGlobsAdmitWhatTheyDid(t *testing.T) {
	for _, c := range []struct{ pattern, admitted, refused string }{
		{"/p/**/bin/rg", "/p/a/b/bin/rg", "/p/bin/rg"},
		{"/p/**", "/p/a", "/p"},
		{"/p/[ab]", "/p/[ab]", "/p/a"},
		{"/p/{a,b}*", "/p/{a,b}c", "/p/a"},
		{"**/git", "/usr/bin/git", "/usr/bin/legit"},
	} {
		glob := convertGlob(c.pattern)
		admitted, err := doublestar.Match(glob, c.admitted)
		if refused, _ := doublestar.Match(glob, c.refused); !admitted || refused || err != nil {
			t.Errorf("%s became %s: %v, %v, %v", c.pattern, glob, admitted, refused, err)
		}
	}
}

func TestWhichApprovalsCount(t *testing.T) {
	for _, source := range []files{
		{approvalsName: denyAll},
		{approvalsName: denyAll, databaseName: "none"},
		{approvalsName: denyAll + " // the same", databaseName: denyAll},
		{approvalsName: `{version: 1, socket: {path: "p"}, agents: {}}`, databaseName: denyAll},
	} {
		written, _ := imported(t, source)
		sameJSON(t, written[approvalsName], denyAll)
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	outside := filepath.ToSlash(filepath.Join(folder(t, files{"a": "{}"}), "a"))
	for want, source := range map[string]files{
		"has neither":                       {databaseName: "none"},
		"hold different approvals":          {approvalsName: denyAll, databaseName: `{version: 1}`},
		"damaged":                           {approvalsName: denyAll, databaseName: "damaged"},
		"has not finished moving":           {configName: "{}", approvalsName + ".doctor-importing": denyAll},
		"only version 1":                    {approvalsName: `{version: 2}`},
		`"argPattern" is null`:              {approvalsName: `{version: 1, agents: {a: {allowlist: [{pattern: "x", argPattern: null}]}}}`},
		`"version" is missing`:              {approvalsName: `{}`},
		`did you mean "security"`:           {approvalsName: `{version: 1, defaults: {securty: "deny"}}`},
		`did you mean "argPattern"`:         {approvalsName: `{version: 1, agents: {a: {allowlist: [{pattern: "x", argpattern: "y"}]}}}`},
		`"agents.main" must be an object`:   {approvalsName: `{version: 1, agents: {main: "deny", default: {}}}`},
		`"agents.a.allowlist[0]"`:           {approvalsName: `{version: 1, agents: {a: {allowlist: [7]}}}`},
		`cannot parse "NaN" as JSON number`: {approvalsName: `{version: 1, agents: {a: {allowlist: [{pattern: "x", lastUsedAt: NaN}]}}}`},
		`did you mean "exec"`:               {approvalsName: denyAll, configName: `{tools: {exce: {mode: "deny"}}}`},
		`json: key "tools.exec.mode" must`:  {approvalsName: denyAll, configName: `{tools: {exec: {mode: "never"}}}`},
		`"tools" must be an object`:         {configName: `{tools: ["exec"]}`},
		`"agents.list[0]" needs an id`:      {configName: `{agents: {list: [{}]}}`},
		"an old layout":                     {configName: `{agent: {sandbox: {mode: "all"}}}`},
		"go in a circle":                    {configName: `{$include: "openclaw.json"}`},
		"missing.json":                      {configName: `{tools: {$include: "missing.json"}}`},
		"is outside OpenClaw's folder: set": {configName: `{$include: "` + outside + `"}`},
	} {
		o := options(t, source)
		if _, err := Import(o); err == nil || !strings.Contains(err.Error(), want) || len(contents(t, o.Home)) > 0 {
			t.Errorf("%v:\n got %v and %v\nwant %s", source, err, contents(t, o.Home), want)
		}
	}
}

func TestExistingFiles(t *testing.T) {
	o := options(t, files{configName: "{}", approvalsName: denyAll})
	before := files{config.FileName: `{tools: {exec: {mode: "deny"}}}`}
	o.Home = folder(t, before)
	if _, err := Import(o); err == nil || !maps.Equal(contents(t, o.Home), before) {
		t.Fatalf("without force: %v, %v", err, contents(t, o.Home))
	}
	o.DryRun, o.Force = true, true
	if report, err := Import(o); err != nil || len(report.Written) != 3 || !maps.Equal(contents(t, o.Home), before) {
		t.Fatalf("dry run: %v, %v", err, contents(t, o.Home))
	}
	o.DryRun = false
	report, err := Import(o)
	if after := contents(t, o.Home); err != nil || len(report.Written) != 3 || after["reins.json.backup-1"] != before[config.FileName] {
		t.Fatalf("with force: %v, %v, %v", err, report.Written, after)
	}
	o.Force = false
	if report, err := Import(o); err != nil || len(report.Written) != 0 {
		t.Errorf("again: %v, %v", err, report.Written)
	}
}

func TestForceKeepsDenyAndAskRules(t *testing.T) {
	o := options(t, files{approvalsName: `{version: 1, agents: {main: {allowlist: ["date"], denylist: ["rm"]}}}`})
	o.Home, o.Force = folder(t, files{approvalsName: `{defaults: {ask: "always"}, agents: {
		Main: {allowlist: ["ls"], denylist: ["rm", {pattern: "touch", reason: "no"}]}, "*": {asklist: ["git"]}}}`}), true
	report, err := Import(o)
	must(t, err)
	sameJSON(t, contents(t, o.Home)[approvalsName], `{version: 1, agents: {"*": {asklist: [{pattern: "git"}]},
		main: {allowlist: [{pattern: "date"}], denylist: ["rm", {pattern: "touch", reason: "no"}]}}}`)
	says(t, strings.Join(report.Kept, "\n"), "agents.main.denylist: touch", "agents.*.asklist: git")
	says(t, strings.Join(report.Dropped, "\n"), "agents.main.allowlist: ls", `defaults.ask: "always"`)
	if report, err := Import(o); err != nil || len(report.Written)+len(report.Dropped) != 0 {
		t.Errorf("again: %v, %+v", err, report)
	}
	o.Home = folder(t, files{approvalsName: `{agents: {main: {denylist: ["touch"]}}} x`})
	if _, err := Import(o); err == nil || len(contents(t, o.Home)) != 1 {
		t.Errorf("over a broken file: %v, %v", err, contents(t, o.Home))
	}
}

func TestNeverWritesToOpenClawsFolder(t *testing.T) {
	source := files{configName: "{}", approvalsName: denyAll}
	o := options(t, source)
	o.Force = true
	must(t, os.Symlink(filepath.Join(o.From, approvalsName), filepath.Join(o.Home, approvalsName)))
	_, err := Import(o)
	must(t, err)
	must(t, os.Symlink(o.From, filepath.Join(o.Home, "link")))
	o.Home = filepath.Join(o.Home, "link", "reins")
	if _, err := Import(o); err == nil || !maps.Equal(contents(t, o.From), source) {
		t.Errorf("%v, %v", err, contents(t, o.From))
	}
}

func TestDefaultDir(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	for _, c := range [][3]string{{"", "", ".openclaw"}, {"~/h", "", "h/.openclaw"}, {"~/h", "~/s", "s"}} {
		t.Setenv("OPENCLAW_HOME", c[0])
		t.Setenv("OPENCLAW_STATE_DIR", c[1])
		if got, err := DefaultDir(); got != filepath.Join(user, c[2]) || err != nil {
			t.Errorf("%q: %s, %v", c, got, err)
		}
	}
}
